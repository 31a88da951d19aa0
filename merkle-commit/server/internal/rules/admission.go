package rules

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Why a new entry is refused, although it replays.
var (
	ErrGrantExpired    = errors.New("the signing key's grant has expired")
	ErrDisabled        = errors.New("clients do not understand an earlier entry about the subject; root must run `quoth reset` on it")
	ErrPadded          = errors.New("the entry is padded, or not in the plain form that the log takes")
	ErrRepeated        = errors.New("the log has this statement from this key already")
	ErrUnknownManifest = errors.New("the audit is of a manifest that is not in the log; audit a published version")
)

// Admit checks a new entry. Readers ask only what [Registry.Check] does, so the further rules can
// change without changing what any log says.
func (r *Registry) Admit(signed []byte, now time.Time) (Change, error) {
	change, err := r.Check(signed)
	if err == nil {
		err = r.judge(change, now)
	}
	if err != nil {
		return Change{}, err
	}
	return change, nil
}

func (r *Registry) judge(change Change, now time.Time) error {
	about, payer := change.entry.subject, r.payer(change)
	if r.histories[about].disabled && change.history.disabled {
		return ErrDisabled
	}
	if payer != "" && r.standingGrant(payer).expiresAt <= uint64(max(now.Unix(), 0)) {
		return ErrGrantExpired
	}
	if err := checkPadding(change.entry, change.statement); err != nil {
		return fmt.Errorf("%w: %w", ErrPadded, err)
	}
	if _, audits := change.statement.(audit); audits {
		if manifest, _, _ := strings.Cut(about.id, "/"); r.manifests[digest(manifest)] == "" {
			return ErrUnknownManifest
		}
	}
	if r.hasSaid(change) {
		return ErrRepeated
	}
	_, revokes := change.statement.(revocation)
	return r.accounts.afford(change.cost, payer, revokes)
}

// hasSaid reports whether the statement stands already, on the word of this same key.
func (r *Registry) hasSaid(change Change) bool {
	past, signer := r.histories[change.entry.subject], change.entry.signer
	switch statement := change.statement.(type) {
	case manifest:
		return r.manifests[statement.hash] == signer
	case audit:
		// No client reads an audit's date.
		return past.incumbent == signer
	case release, platform, node:
		return past.incumbent == signer && past.said == change.history.said
	}
	return false
}
