// Package rules decides which entries a Quoth log takes.
//
// It admits only what clients honour when they replay the log with merkle-commit/src/log/registry.
// Where they would skip an entry, disable its subject or stop, it refuses the entry. Both sides are
// tested against the files in tests/vectors, and against each other by tests/parity.
package rules

import (
	"errors"
	"fmt"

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

// Registry holds every subject's history. It is not safe for concurrent use.
type Registry struct {
	origin    string
	root      keys.Public
	histories map[subject]history
	// manifests maps a manifest's hash to the label of the key that last signed it.
	manifests map[manifestHash]string
	// recent maps the manifests in each dataset's Versions to that dataset.
	recent map[manifestHash]subject
	// audits has the subjects of each manifest's audits, for as long as the state may yet list them.
	audits   map[manifestHash][]subject
	accounts accounts
}

// Change is the effect of an entry that passed its checks. It is valid only until the next entry is checked.
type Change struct {
	entry     entry
	statement statement
	signer    keys.Public
	signed    []byte
	history   history
}

// Subject is what the entry is about.
func (c Change) Subject() string { return c.entry.subject.String() }

// Honoured says whether clients honour the entry. They do if it was admitted.
func (c Change) Honoured() bool { return !c.history.Disabled }

// NewRegistry returns the state of an empty log.
func NewRegistry(origin string, root keys.Public, limits Limits) *Registry {
	return &Registry{
		origin:    origin,
		root:      root,
		histories: map[subject]history{},
		manifests: map[manifestHash]string{},
		recent:    map[manifestHash]subject{},
		audits:    map[manifestHash][]subject{},
		accounts:  accounts{Limits: limits, left: map[string]Room{}},
	}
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
	if _, resets := statement.(reset); past.Revoked && !resets && entry.subject.class != "dataset" {
		return Change{}, ErrRevoked
	}
	if err := r.checkStatement(statement, entry.subject); err != nil {
		return Change{}, err
	}
	return Change{entry, statement, signer, signed, next.extend(statement, entry)}, nil
}

// checkStatement says why clients would not honour the statement as the next about the subject.
func (r *Registry) checkStatement(statement statement, about subject) error {
	past := r.histories[about]
	err := statement.fits(about, past)
	switch statement := statement.(type) {
	case retirement:
		if err == nil && statement.Before > r.histories[subject{"dataset", about.id}].LastVersion {
			return ErrRetiresLatest
		}
	case manifest:
		// Signing a version again, byte for byte, hands it over to another key.
		isHandover := r.manifests[statement.hash] != "" && statement.Version > past.ClearedVersion
		if err == nil && statement.Version <= past.LastVersion && !isHandover {
			err = statement.cannotFollow(past)
		}
	default:
		if about.class == "retirement" {
			err = errNoRetirement
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// Apply records an entry that is now in the log. It returns the subjects whose [Standing] may have changed.
func (r *Registry) Apply(change Change) []string {
	about, index := change.entry.subject, uint64(r.accounts.used.Entries)
	r.accounts.charge(r.payer(change), roomFor(change.signed))
	switch statement := change.statement.(type) {
	case grant:
		r.accounts.grant(about.id, r.histories[about].Fingerprint == change.history.Fingerprint)
	case manifest:
		r.manifests[statement.hash] = change.entry.signer
	case retirement:
		change.history.Retirements = change.history.Retirements.with(statement)
	}
	r.histories[about] = change.history
	return r.keep(change, index)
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
	return own != "" && !own.below(r.authority(r.histories[about].Incumbent, about))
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
