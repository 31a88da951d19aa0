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

// These are the reasons to refuse an entry.
var (
	ErrMalformed     = errors.New("the entry is malformed")
	ErrOtherLog      = errors.New("the entry is meant for another log")
	ErrUnauthorised  = errors.New("the entry is not signed by a key that may speak for its subject")
	ErrRevoked       = errors.New("the entry's subject was revoked, and root has not reset it")
	ErrUnlisted      = errors.New("the entry revokes a subject that is not in the log")
	ErrOutOfSequence = errors.New("the entry is not the next in its subject's history")
)

// Clients do not decode escapes in a PCR's number. They treat a platform entry with one as disabling that platform.
var escapedPCR = regexp.MustCompile(`"\d*\\u003\d(?:\d|\\u003\d)*" *:`)

// Registry holds every subject's history. It is not safe for concurrent use.
type Registry struct {
	origin    string
	root      keys.Public
	histories map[subject]history
	// manifests maps a manifest's hash to the label of the key that last signed it.
	manifests map[digest]string
	accounts  accounts
}

type history struct {
	length   uint64
	lastHash string
	// incumbent is the label of the key that signed the latest statement other than a revocation.
	incumbent string
	revoked   bool
	// latestFingerprint is that of the latest statement, or zero if that was a manifest.
	latestFingerprint [sha256.Size]byte
	// disabled means that clients did not understand an entry, and ignore the subject until a reset.
	// No such entry is admitted, but a log may already hold one.
	disabled bool
	// Root's revocations are accepted out of sequence, so their hashes are kept to accept each only once.
	rootRevocations []string
	// grant is set only if the subject is a key.
	grant *grant
	// These are set only for a dataset. manifests has the hashes since it was last revoked or reset.
	lastVersion uint64
	manifests   []digest
	// retirements is set only for a dataset's retirements.
	retirements retirements
}

// Change is the effect of an entry that passed its checks. It is valid only until the next entry is checked.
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
	if entry.subject.class == "retirement" {
		retirement, retires := statement.(retirement)
		if !retires {
			return Change{}, fmt.Errorf("%w: %w", ErrMalformed, errNoRetirement)
		}
		if retirement.Before > r.histories[subject{"dataset", entry.subject.id}].lastVersion {
			return Change{}, ErrRetiresLatest
		}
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
		r.accounts.grant(about.id, r.histories[about].latestFingerprint == change.history.latestFingerprint)
	case manifest:
		r.manifests[statement.hash] = change.entry.signer
	case retirement:
		change.history.retirements = change.history.retirements.with(statement)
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
	// Clients that do not know this subject would stop at root's entry about it.
	if signer == r.root && about.class == "retirement" {
		return false
	}
	switch statement.(type) {
	case grant, reset:
		return signer == r.root
	case revocation:
		if signer == r.root {
			return true
		}
	}
	// A key needs a grant for the subject, at a level no lower than that of the key that last signed for it.
	own := r.authority(signer.Label(), about)
	return own != "" && !own.below(r.authority(r.histories[about].incumbent, about))
}

func (r *Registry) authority(label string, about subject) level {
	if grant := r.unrevokedGrant(label); grant != nil {
		return grant.role(grant.key, about)
	}
	return ""
}

func (r *Registry) knownKey(label string) (keys.Public, bool) {
	if label == r.root.Label() {
		return r.root, true
	}
	if grant := r.unrevokedGrant(label); grant != nil {
		return grant.key, true
	}
	return keys.Public{}, false
}

// unrevokedGrant returns a key's grant, even an expired one, or nil if it has none.
func (r *Registry) unrevokedGrant(label string) *grant {
	return r.histories[subject{"key", label}].grant
}

// advance checks that the entry is next in the subject's history. Root's revocation counts as next whatever
// its sequence number, so that a stolen key cannot void it by logging another entry first.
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
	h.revoked, h.grant, h.latestFingerprint = false, nil, [sha256.Size]byte{}
	if _, isManifest := statement.(manifest); !isManifest {
		h.latestFingerprint = fingerprint(entry.body)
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
