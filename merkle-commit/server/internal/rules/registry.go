// Package rules decides which entries a Quoth log takes.
//
// It admits only what clients honour when they replay the log with merkle-commit/src/log/registry.
// Where they would skip an entry, disable its subject or stop, it refuses the entry. Both sides are
// tested against the files in tests/vectors, and against each other by tests/parity.
package rules

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

// Why an entry is refused.
var (
	ErrMalformed     = errors.New("the entry is malformed")
	ErrOtherLog      = errors.New("the entry is meant for another log")
	ErrUnauthorised  = errors.New("the entry is not signed by a key that may speak for its subject")
	ErrRevoked       = errors.New("the entry's subject was revoked, and root has not reset it")
	ErrUnlisted      = errors.New("the entry revokes a subject that is not in the log")
	ErrOutOfSequence = errors.New("the entry is not the next in its subject's history")
)

// Clients read no escapes in a PCR's number, and take such an entry to disable its platform.
var escapedPCR = regexp.MustCompile(`"\d*\\u003\d(?:\d|\\u003\d)*" *:`)

// Registry holds every subject's history. It is not safe for concurrent use.
type Registry struct {
	origin    string
	root      keys.Public
	histories map[subject]history
	// The label of the key that last signed each manifest, by the manifest's hash.
	manifests map[digest]string
	accounts  accounts
}

type history struct {
	length   uint64
	lastHash string
	// The label of the key behind the latest statement that is not a revocation.
	incumbent string
	revoked   bool
	// The fingerprint of the latest statement, unless that was a manifest.
	said [sha256.Size]byte
	// Clients honour nothing more until a reset. No such entry is admitted, but a log may hold one.
	disabled bool
	// Root's revocations count out of order, so their hashes are kept to count each once.
	rootRevocations []string
	// Of a key.
	grant *grant
	// Of a dataset. The hashes are those of its manifests since it was last revoked or reset.
	lastVersion uint64
	manifests   []digest
}

// Change is the effect of an entry that passed. It holds until the next entry is checked.
type Change struct {
	entry     entry
	statement statement
	signer    keys.Public
	cost      Room
	history   history
}

// Subject is what the entry is about.
func (c Change) Subject() string { return c.entry.subject.String() }

// Honoured says whether clients honour the entry. They do if it was admitted.
func (c Change) Honoured() bool { return !c.history.disabled }

// NewRegistry returns the state of an empty log.
func NewRegistry(origin string, root keys.Public, limits Limits) *Registry {
	return &Registry{origin, root, map[subject]history{}, map[digest]string{}, accounts{Limits: limits, left: map[string]Room{}}}
}

// Check applies the rules of replay, which never read a clock. It takes every entry that any
// release has admitted, and changes nothing.
func (r *Registry) Check(signed []byte) (Change, error) {
	entry, err := parseEntry(signed)
	if err != nil {
		return Change{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if entry.origin != r.origin {
		return Change{}, fmt.Errorf("%w than %s", ErrOtherLog, r.origin)
	}
	signer, known := r.knownKey(entry.signer)
	if !known || !signer.Verify([]byte(entry.text), entry.signature) {
		return Change{}, ErrUnauthorised
	}
	statement, err := parseStatement(entry.kind, entry.body)
	if err != nil {
		return Change{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if !r.authorises(signer, entry.subject, statement) {
		return Change{}, ErrUnauthorised
	}
	_, revokes := statement.(revocation)
	if revokes && entry.sequence == 1 {
		return Change{}, ErrUnlisted
	}
	past := r.histories[entry.subject]
	next, err := past.advance(entry, revokes && signer == r.root)
	if err != nil {
		return Change{}, err
	}
	if _, resets := statement.(reset); past.revoked && !resets && entry.subject.class != "dataset" {
		return Change{}, ErrRevoked
	}
	if err := statement.fits(entry.subject, past); err != nil {
		return Change{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return Change{entry, statement, signer, roomFor(signed), next.extend(statement, entry)}, nil
}

// Apply records an entry that is now in the log.
func (r *Registry) Apply(change Change) {
	about := change.entry.subject
	r.accounts.charge(r.payer(change), change.cost)
	switch statement := change.statement.(type) {
	case grant:
		r.accounts.grant(about.id, r.histories[about].said == change.history.said)
	case manifest:
		r.manifests[statement.hash] = change.entry.signer
	}
	r.histories[about] = change.history
}

// payer is the label of the key that signed, or "" if that is root.
func (r *Registry) payer(change Change) string {
	if change.signer == r.root {
		return ""
	}
	return change.entry.signer
}

func (r *Registry) authorises(signer keys.Public, about subject, statement statement) bool {
	switch statement.(type) {
	case grant, reset:
		return signer == r.root
	case revocation:
		if signer == r.root {
			return true
		}
	}
	// A key needs a grant for the subject, at a level no lower than that of the key behind it now.
	own := r.authority(signer.Label(), about)
	return own != "" && !own.below(r.authority(r.histories[about].incumbent, about))
}

func (r *Registry) authority(label string, about subject) level {
	if grant := r.standingGrant(label); grant != nil {
		return grant.role(grant.key, about)
	}
	return ""
}

func (r *Registry) knownKey(label string) (keys.Public, bool) {
	if label == r.root.Label() {
		return r.root, true
	}
	if grant := r.standingGrant(label); grant != nil {
		return grant.key, true
	}
	return keys.Public{}, false
}

// standingGrant is an unrevoked grant, expired or not.
func (r *Registry) standingGrant(label string) *grant {
	return r.histories[subject{"key", label}].grant
}

// advance gives the entry its place. Root's revocation takes the next one whatever it says, so that
// a stolen key cannot void it by getting there first.
func (h history) advance(entry entry, isRootRevocation bool) (history, error) {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(entry.text)))
	predecessor := cmp.Or(h.lastHash, noPredecessor)
	switch {
	case isRootRevocation && slices.Contains(h.rootRevocations, hash):
		return h, fmt.Errorf("%w: the log has it already", ErrOutOfSequence)
	case isRootRevocation:
		h.rootRevocations = append(slices.Clip(h.rootRevocations), hash)
	case entry.sequence != h.length+1 || entry.predecessor != predecessor:
		return h, fmt.Errorf("%w, which needs number %d and predecessor %s", ErrOutOfSequence, h.length+1, predecessor)
	}
	h.length, h.lastHash = h.length+1, hash
	return h, nil
}

func (h history) extend(statement statement, entry entry) history {
	h.revoked, h.grant, h.said = false, nil, [sha256.Size]byte{}
	if _, isManifest := statement.(manifest); !isManifest {
		h.said = fingerprint(entry.body)
	}
	switch statement := statement.(type) {
	case revocation:
		h.revoked, h.manifests = true, nil
		return h
	case reset:
		h.incumbent, h.manifests, h.disabled = "", nil, false
		return h
	case grant:
		h.grant = &statement
	case platform:
		h.disabled = h.disabled || escapedPCR.MatchString(entry.body)
	case manifest:
		if statement.Version > h.lastVersion {
			h.lastVersion, h.manifests = statement.Version, append(h.manifests, statement.hash)
		}
	}
	h.incumbent = entry.signer
	return h
}
