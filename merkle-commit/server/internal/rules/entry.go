package rules

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

const (
	// LengthBytes is the size of the length that comes before each entry in a bundle.
	LengthBytes = 2
	// MaxEntryBytes is what that length allows.
	MaxEntryBytes = 1<<(8*LengthBytes) - 1
)

const (
	entryHeader   = "quoth/v1/entry"
	noPredecessor = "none"
)

// entry is a signed note of seven lines whose signature has not been checked.
type entry struct {
	text      string
	signer    string
	signature []byte

	origin   string
	kind     string
	subject  subject
	sequence uint64
	// number is the sequence number as it was written, with any leading zeros.
	number      string
	predecessor string
	body        string
}

// subject is the thing that a series of entries is about, such as dataset/vendors.
type subject struct{ class, id string }

func (s subject) String() string { return s.class + "/" + s.id }

// audited is the manifest that an audit's subject names.
func (s subject) audited() (hash manifestHash) {
	_, _ = hex.Decode(hash[:], []byte(s.id[:2*len(hash)]))
	return hash
}

const (
	nameSyntax   = `[A-Za-z0-9][A-Za-z0-9._-]{0,62}`
	digestSyntax = `[0-9a-f]{64}`
	hexSyntax    = `(?:[0-9a-f]{2})*`
)

var (
	namePattern   = whole(nameSyntax)
	digestPattern = whole(digestSyntax)
	hexPattern    = whole(hexSyntax)

	subjectPatterns = map[string]*regexp.Regexp{
		"key":        whole(`.*`),
		"dataset":    namePattern,
		"retirement": namePattern,
		"audit":      whole(digestSyntax + `/.*`),
		"enclave":    digestPattern,
		"platform":   namePattern,
		"node":       hexPattern,
	}
	// There must be exactly one signature line, or anyone could make a second encoding of the same entry.
	signatureLine = whole(`— ([!-*,-~]+) ([A-Za-z0-9+/]{91}=)\n`)
)

func whole(syntax string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + syntax + `)$`) }

// parseEntry is stricter than x/mod's note.Open, which takes base64 that clients refuse.
func parseEntry(signed []byte) (entry, error) {
	note := string(signed)
	if !utf8.ValidString(note) || strings.ContainsFunc(note, func(r rune) bool { return r < ' ' && r != '\n' }) {
		return entry{}, errors.New("it is not text")
	}
	end := strings.LastIndex(note, "\n\n")
	if end < 0 {
		return entry{}, errors.New("it is not a signed note")
	}
	parts := signatureLine.FindStringSubmatch(note[end+2:])
	if parts == nil {
		return entry{}, errors.New("it does not end in one Ed25519 signature")
	}
	signature, err := base64.StdEncoding.Strict().DecodeString(parts[2])
	if err != nil {
		return entry{}, errors.New("its signature is not canonical base64")
	}
	lines := strings.Split(note[:end], "\n")
	if len(lines) != 7 || lines[0] != entryHeader {
		return entry{}, fmt.Errorf("it is not seven lines that start with %s", entryHeader)
	}
	subject, err := parseSubject(lines[3])
	if err != nil {
		return entry{}, err
	}
	sequence, err := strconv.ParseUint(lines[4], 10, 64)
	if err != nil {
		return entry{}, errors.New("its sequence number is not a number")
	}
	if lines[5] != noPredecessor && !digestPattern.MatchString(lines[5]) {
		return entry{}, errors.New("its predecessor is not a hash")
	}
	return entry{
		text:      note[:end+1],
		signer:    keys.Label(parts[1], binary.BigEndian.Uint32(signature)),
		signature: signature[4:],

		origin:      lines[1],
		kind:        lines[2],
		subject:     subject,
		sequence:    sequence,
		number:      lines[4],
		predecessor: lines[5],
		body:        lines[6],
	}, nil
}

func parseSubject(text string) (subject, error) {
	class, id, found := strings.Cut(text, "/")
	if pattern := subjectPatterns[class]; !found || pattern == nil || !pattern.MatchString(id) {
		return subject{}, fmt.Errorf("%.100q is not a subject", text)
	}
	// The registry keeps subjects, which must not keep the whole entry in memory.
	return subject{strings.Clone(class), strings.Clone(id)}, nil
}
