package state

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

const (
	format = "quoth/v1/state"
	// This is signed-note's signature type for a scheme that has no number of its own.
	otherSignatureType = 0xff
)

// Head says that the entries under a checkpoint replay to a state.
type Head struct {
	Size                uint64
	TreeRoot, StateRoot Hash
}

// Sign returns the state signature, as a line to add to the checkpoint of the log with this origin.
func (h Head) Sign(origin string, key keys.Private) []byte {
	return h.line(key.Public, ed25519.Sign(key.Secret(), h.message(origin)))
}

// Verify reports whether the line is exactly this key's state signature.
func (h Head) Verify(origin string, key keys.Public, line []byte) bool {
	decoded, err := base64.StdEncoding.DecodeString(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	signature, material := decoded[max(len(decoded)-ed25519.SignatureSize, 0):], key.Material()
	return err == nil && bytes.Equal(line, h.line(key, signature)) && ed25519.Verify(material[:], h.message(origin), signature)
}

func (h Head) message(origin string) []byte {
	return fmt.Appendf(nil, "%s\n%s\n%d\n%s\n%s\n", format, origin, h.Size, encode(h.TreeRoot[:]), encode(h.StateRoot[:]))
}

// The line's key ID is not that of the key's other signatures, so whoever does not know the format skips it.
func (h Head) line(key keys.Public, signature []byte) []byte {
	material := key.Material()
	id := sha256.Sum256(slices.Concat([]byte(key.Name()+"\n"), []byte{otherSignatureType}, []byte(format), material[:]))
	return fmt.Appendf(nil, "— %s %s\n", key.Name(), encode(slices.Concat(id[:4], h.StateRoot[:], signature)))
}

func encode(content []byte) string { return base64.StdEncoding.EncodeToString(content) }
