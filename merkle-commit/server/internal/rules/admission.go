package rules

import (
	"errors"
	"fmt"
	"time"
)

// These are the reasons to refuse a new entry that would be accepted if the log already held it.
var (
	ErrGrantExpired    = errors.New("the signing key's grant has expired")
	ErrDisabled        = errors.New("clients do not understand an earlier entry about the subject; root must run `quoth reset` on it")
	ErrPadded          = errors.New("the entry is padded, or not in the plain form that the log takes")
	ErrRepeated        = errors.New("the log has this statement from this key already")
	ErrUnknownManifest = errors.New("the audit is of a manifest that is not in the log; audit a published version")
)

// Admit checks a new entry. Readers of the log apply only [Registry.Check], so the extra rules here
// can change without changing the meaning of any existing log.
func (r *Registry) Admit(signed []byte, now time.Time) (Change, error) {
	change, err := r.Check(signed)
	if err == nil {
		err = r.checkAdmission(change, now)
	}
	if err != nil {
		return Change{}, err
	}
	return change, nil
}

func (r *Registry) checkAdmission(change Change, now time.Time) error {
	about, payer := change.entry.subject, r.payer(change)
	if r.histories[about].Disabled && change.history.Disabled {
		return ErrDisabled
	}
	if payer != "" && r.unrevokedGrant(payer).expiresAt <= uint64(max(now.Unix(), 0)) {
		return ErrGrantExpired
	}
	if err := checkPadding(change.entry, change.statement); err != nil {
		return fmt.Errorf("%w: %w", ErrPadded, err)
	}
	if _, audits := change.statement.(audit); audits && r.manifests[about.audited()] == "" {
		return ErrUnknownManifest
	}
	if r.isRepeat(change) {
		return ErrRepeated
	}
	_, revokes := change.statement.(revocation)
	return r.accounts.checkRoom(roomFor(change.signed), payer, revokes)
}

// isRepeat reports whether the same key has already made this statement, and it is still in force.
func (r *Registry) isRepeat(change Change) bool {
	past, signer := r.histories[change.entry.subject], change.entry.signer
	switch statement := change.statement.(type) {
	case manifest:
		return r.manifests[statement.hash] == signer
	case retirement:
		// A retirement outlives its signer, so any key's will do.
		return past.Retirements.cover(statement)
	case audit:
		// No client reads an audit's date.
		return past.Incumbent == signer
	case release, platform, node:
		return past.Incumbent == signer && past.Fingerprint == change.history.Fingerprint
	}
	return false
}
