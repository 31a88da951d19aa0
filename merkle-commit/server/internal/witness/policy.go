// Package witness says whose cosignatures a checkpoint needs, and carries Tessera's requests for
// them (C2SP tlog-witness). It also asks the same witnesses to sign the log's state.
package witness

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/tessera"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

// Policy is a quorum of witnesses.
type Policy struct {
	Group tessera.WitnessGroup
	// Client reaches the witnesses and nothing else.
	Client *http.Client

	verifiers []note.Verifier
	witnesses []member
}

// member is one witness. Its prefix is its URL without /add-checkpoint.
type member struct {
	key    keys.Public
	prefix *url.URL
}

// A key's name may hold '=', and its base64 has no padding.
var keyAndURL = regexp.MustCompile(`^([^+]+\+[^=]+)=(.+)$`)

// NewPolicy takes each witness as KEY=URL. A quorum of zero means all of them.
// report is called with the HTTP status of each request, or "error" if there was none.
func NewPolicy(witnesses []string, quorum int, report func(witness, code string)) (*Policy, error) {
	if len(witnesses) == 0 {
		return nil, errors.New("at least one witness is needed, since clients refuse a checkpoint without one")
	}
	if quorum == 0 {
		quorum = len(witnesses)
	}
	if quorum < 0 || quorum > len(witnesses) {
		return nil, fmt.Errorf("a quorum of %d cannot be met by %d witnesses", quorum, len(witnesses))
	}
	transport := &transport{endpoints: map[string]*endpoint{}, report: report}
	policy := &Policy{Group: tessera.WitnessGroup{N: quorum}, Client: &http.Client{Transport: transport}}
	// Clients count distinct keys and not distinct names, so the quorum must too.
	materials := map[[32]byte]bool{}
	for i, text := range witnesses {
		member, witness, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("witness %d: %w", i+1, err)
		}
		key := member.key
		if materials[key.Material()] || transport.endpoints[witness.URL] != nil {
			return nil, fmt.Errorf("witness %d has the key or the URL of an earlier one", i+1)
		}
		materials[key.Material()] = true
		transport.endpoints[witness.URL] = &endpoint{name: key.Name()}
		policy.Group.Components = append(policy.Group.Components, witness)
		policy.verifiers = append(policy.verifiers, witness.Key)
		policy.witnesses = append(policy.witnesses, member)
	}
	return policy, nil
}

func parse(text string) (member, tessera.Witness, error) {
	parts := keyAndURL.FindStringSubmatch(text)
	if parts == nil {
		return member{}, tessera.Witness{}, errors.New("expected a verifier key, then '=', then a URL")
	}
	key, err := keys.ParsePublic(parts[1], keys.Witness)
	if err != nil {
		return member{}, tessera.Witness{}, err
	}
	prefix, err := url.Parse(parts[2])
	// Tessera writes the URL into its messages, so it must hold no password.
	if err != nil || (prefix.Scheme != "http" && prefix.Scheme != "https") || prefix.Host == "" || prefix.User != nil {
		return member{}, tessera.Witness{}, errors.New("expected an http or https URL with no user in it")
	}
	witness, err := tessera.NewWitness(key.String(), prefix)
	return member{key, prefix}, witness, err
}

// WitnessedAt is the time from which clients count the checkpoint's age, or zero if it has no quorum.
func (p *Policy) WitnessedAt(checkpoint []byte) time.Time {
	opened, err := note.Open(checkpoint, note.VerifierList(p.verifiers...))
	if err != nil {
		return time.Time{}
	}
	var times []time.Time
	for _, signature := range opened.Sigs {
		if at, err := cosignature.CosignatureTimestamp(signature); err == nil {
			times = append(times, time.Unix(int64(at), 0))
		}
	}
	if len(times) < p.Group.N {
		return time.Time{}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[len(times)-p.Group.N]
}
