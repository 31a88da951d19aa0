package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// Clients do not decode escapes in a PCR's number. They treat a platform entry with one as disabling that platform.
var escapedPCR = regexp.MustCompile(`"\d*\\u003\d(?:\d|\\u003\d)*" *:`)

// history is what the rules remember of one subject. A snapshot holds its exported fields.
type history struct {
	Length   uint64
	LastHash string
	// Incumbent is the label of the key that signed the latest statement other than a revocation.
	Incumbent string
	Revoked   bool
	// Fingerprint is that of the latest statement, or zero if that was a manifest.
	Fingerprint [sha256.Size]byte
	// Disabled means that clients did not understand an entry, and ignore the subject until a reset.
	// No such entry is admitted, but a log may already hold one.
	Disabled bool
	// Root's revocations are accepted out of sequence, so their hashes are kept to accept each only once.
	RootRevocations []string
	// Reset is the latest reset, and Current the entry of the statement that stands. A dataset has Versions instead.
	Reset, Current *Logged

	// grant is set only if the subject is a key.
	grant *grant
	// These are set only for a dataset. The versions up to ClearedVersion were revoked or reset,
	// and Versions has the last few of the others.
	LastVersion, ClearedVersion uint64
	Versions                    []version
	// Retirements is set only for a dataset's retirements.
	Retirements retirements
}

// advance checks that the entry is next in the subject's history. Root's revocation counts as next whatever
// its sequence number, so that a stolen key cannot void it by logging another entry first.
func (h history) advance(entry entry, isRootRevocation bool) (history, error) {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(entry.text)))
	predecessor := cmp.Or(h.LastHash, noPredecessor)
	switch {
	case isRootRevocation && slices.Contains(h.RootRevocations, hash):
		return h, fmt.Errorf("%w: the log has it already", ErrOutOfSequence)
	case isRootRevocation:
		h.RootRevocations = append(slices.Clip(h.RootRevocations), hash)
	case entry.sequence != h.Length+1 || entry.predecessor != predecessor:
		return h, fmt.Errorf("%w, which needs number %d and predecessor %s", ErrOutOfSequence, h.Length+1, predecessor)
	}
	h.Length, h.LastHash = h.Length+1, hash
	return h, nil
}

func (h history) extend(statement statement, entry entry) history {
	h.Revoked, h.grant, h.Fingerprint = false, nil, [sha256.Size]byte{}
	if _, isManifest := statement.(manifest); !isManifest {
		h.Fingerprint = fingerprint(entry.body)
	}
	switch statement := statement.(type) {
	case revocation:
		h.Revoked, h.ClearedVersion = true, h.LastVersion
		return h
	case reset:
		h.Incumbent, h.ClearedVersion, h.Disabled = "", h.LastVersion, false
		return h
	case grant:
		h.grant = &statement
	case platform:
		h.Disabled = h.Disabled || escapedPCR.MatchString(entry.body)
	case manifest:
		h.LastVersion = max(h.LastVersion, statement.Version)
	}
	h.Incumbent = entry.signer
	return h
}
