// Package keys reads Ed25519 keys in the encodings of C2SP signed-note and tlog-cosignature.
package keys

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"filippo.io/edwards25519"
)

// Kind says what a key signs. The value is its signature type in signed-note.
type Kind byte

const (
	// Note keys sign entries and checkpoints.
	Note Kind = 1
	// Witness keys put timestamped cosignatures on checkpoints.
	Witness Kind = 4
)

// Public is a verifier key, written name+id+base64. A [Note] key is a note.Verifier.
type Public struct {
	name     string
	kind     Kind
	material [ed25519.PublicKeySize]byte
}

// Private is a signing key, written PRIVATE+KEY+name+id+base64. A [Note] key is a note.Signer.
type Private struct {
	Public
	secret ed25519.PrivateKey
}

// These errors never quote the key's text, which may be a secret.
var (
	errEncoding = errors.New("the text is not an Ed25519 key in the signed-note encoding")
	errID       = errors.New("the key's id does not match its name and bytes")

	keyPattern = regexp.MustCompile(`^([!-*,-~]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})$`)
)

// ParsePublic reads a verifier key of the given kind.
func ParsePublic(text string, kind Kind) (Public, error) {
	return parse(text, kind, func(material []byte) []byte { return material })
}

// ReadPrivate reads a key file of the given kind.
func ReadPrivate(path string, kind Kind) (Private, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Private{}, fmt.Errorf("cannot read the key file: %w", err)
	}
	key, err := ParsePrivate(string(text), kind)
	if err != nil {
		return key, fmt.Errorf("the key file %s is damaged, or is the wrong one: %w", path, err)
	}
	return key, nil
}

// ParsePrivate reads the text of a key file of the given kind.
func ParsePrivate(text string, kind Kind) (Private, error) {
	text, found := strings.CutPrefix(strings.TrimSpace(text), "PRIVATE+KEY+")
	if !found {
		return Private{}, errEncoding
	}
	var secret ed25519.PrivateKey
	public, err := parse(text, kind, func(seed []byte) []byte {
		secret = ed25519.NewKeyFromSeed(seed)
		return secret[ed25519.SeedSize:]
	})
	if err != nil {
		return Private{}, err
	}
	return Private{public, secret}, nil
}

func parse(text string, kind Kind, materialOf func([]byte) []byte) (Public, error) {
	parts := keyPattern.FindStringSubmatch(text)
	if parts == nil {
		return Public{}, errEncoding
	}
	name, id := parts[1], parts[2]
	decoded, err := base64.StdEncoding.DecodeString(parts[3])
	if err != nil {
		return Public{}, errEncoding
	}
	if Kind(decoded[0]) != kind {
		return Public{}, fmt.Errorf("the key has signature type %d, and type %d is needed", decoded[0], kind)
	}
	key := Public{name, kind, [ed25519.PublicKeySize]byte(materialOf(decoded[1:]))}
	if _, err := new(edwards25519.Point).SetBytes(key.material[:]); err != nil {
		return Public{}, errEncoding
	}
	if key.Label() != name+"+"+id {
		return Public{}, errID
	}
	return key, nil
}

// Label is name+id, by which signatures and subjects refer to a key.
func Label(name string, id uint32) string { return fmt.Sprintf("%s+%08x", name, id) }

// Label is the key's [Label].
func (k Public) Label() string { return Label(k.name, k.KeyHash()) }

// Name is what its owner calls the key.
func (k Public) Name() string { return k.name }

// KeyHash is the key's id.
func (k Public) KeyHash() uint32 {
	hash := sha256.Sum256(append([]byte(k.name+"\n"), k.encoded()...))
	return binary.BigEndian.Uint32(hash[:])
}

// Material returns the raw public key, which is the same whatever the key is named.
func (k Public) Material() [ed25519.PublicKeySize]byte { return k.material }

func (k Public) String() string {
	return k.Label() + "+" + base64.StdEncoding.EncodeToString(k.encoded())
}

// Verify is as strict as Quoth's clients, which unlike crypto/ed25519 refuse points of small order.
func (k Public) Verify(message, signature []byte) bool {
	return k.kind == Note && ed25519.Verify(k.material[:], message, signature) &&
		hasLargeOrder(k.material[:]) && hasLargeOrder(signature[:32])
}

func (k Public) encoded() []byte { return append([]byte{byte(k.kind)}, k.material[:]...) }

func hasLargeOrder(encoded []byte) bool {
	point, err := new(edwards25519.Point).SetBytes(encoded)
	return err == nil && point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 0
}

// Sign never fails.
func (k Private) Sign(message []byte) ([]byte, error) { return ed25519.Sign(k.secret, message), nil }

// Secret is the bare key, for moving it into another format.
func (k Private) Secret() ed25519.PrivateKey { return k.secret }
