package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"quoth.invalid/quoth/internal/keylimehttp"
)

const pcrCount = 24

// challenge holds the parameters that the verifier chose. Only the challenge for a quote lists PCRs.
type challenge []struct {
	Chosen struct {
		Nonce []byte `json:"challenge"`
		PCRs  struct {
			SHA256 []uint `json:"sha256"`
		} `json:"selected_subjects"`
	} `json:"chosen_parameters"`
}

type verifierAnswer struct {
	Data struct {
		ID         any `json:"id"`
		Attributes struct {
			Authentication challenge `json:"authentication_requested"`
			Evidence       challenge `json:"evidence_requested"`
			Token          string    `json:"token"`
		} `json:"attributes"`
	} `json:"data"`
	Meta struct {
		SecondsToNext float64 `json:"seconds_to_next_attestation"`
	} `json:"meta"`
}

func (a *Agent) authenticate(ctx context.Context) error {
	method := object{"authentication_class": "pop", "authentication_type": "tpm_pop"}
	var session verifierAnswer
	if err := a.sendResource(ctx, http.MethodPost, "/sessions", "session", object{"agent_id": a.id, "authentication_supported": []object{method}}, &session); err != nil {
		return err
	}
	if len(session.Data.Attributes.Authentication) != 1 {
		return errors.New("the verifier asks for a proof that this agent does not have")
	}
	proof, err := a.tpm.Certify(session.Data.Attributes.Authentication[0].Chosen.Nonce)
	if err != nil {
		return err
	}
	method["data"] = object{"message": proof.Message, "signature": proof.Signature}
	path := "/sessions/" + url.PathEscape(fmt.Sprint(session.Data.ID))
	if err := a.sendResource(ctx, http.MethodPatch, path, "session", object{"agent_id": a.id, "authentication_provided": []object{method}}, &session); err != nil {
		if refused, isRefusal := errors.AsType[*keylimehttp.RefusalError](err); isRefusal && refused.RetryAfter == 0 {
			// The verifier's message has a new session ID each time, so it would be logged on every retry.
			return errUnlisted
		}
		return err
	}
	if a.token = session.Data.Attributes.Token; a.token == "" {
		return errUnlisted
	}
	return nil
}

var errUnlisted = errors.New("the verifier gave no token; see this node's AttestedNode")

func (a *Agent) attest(ctx context.Context) (time.Duration, error) {
	path := "/agents/" + url.PathEscape(a.id) + "/attestations"
	quoteWith := func(field string, value object) []object {
		return []object{{"evidence_class": "certification", "evidence_type": "tpm_quote", field: value}}
	}
	var answer verifierAnswer
	offer := object{"evidence_supported": quoteWith("capabilities", a.capabilities()), "system_info": object{"boot_time": bootTime()}}
	if err := a.sendResource(ctx, http.MethodPost, path, "attestation", offer, &answer); err != nil {
		return 0, err
	}
	if len(answer.Data.Attributes.Evidence) != 1 {
		return 0, errors.New("the verifier asks for more than a quote, which is all that this agent has")
	}
	chosen := answer.Data.Attributes.Evidence[0].Chosen
	pcrs := slices.Compact(slices.Sorted(slices.Values(chosen.PCRs.SHA256)))
	if len(pcrs) == 0 || pcrs[len(pcrs)-1] >= pcrCount {
		return 0, fmt.Errorf("the verifier asks for the PCRs %v", pcrs)
	}
	quote, values, err := a.tpm.Quote(chosen.Nonce, pcrs)
	if err != nil {
		return 0, err
	}
	data := object{"message": quote.Message, "signature": quote.Signature, "subject_data": pcrFile(pcrs, values)}
	err = a.sendResource(ctx, http.MethodPatch, path+"/latest", "attestation", object{"evidence_collected": quoteWith("data", data)}, &answer)
	return time.Duration(answer.Meta.SecondsToNext * float64(time.Second)), err
}

func (a *Agent) capabilities() object {
	pcrs := make([]int, pcrCount)
	for index := range pcrs {
		pcrs[index] = index
	}
	return object{
		"component_version":  "2.0",
		"hash_algorithms":    []string{"sha256"},
		"signature_schemes":  []string{"rsassa"},
		"available_subjects": object{"sha256": pcrs},
		"certification_keys": []object{
			{"key_class": "asymmetric", "key_algorithm": "rsa", "key_size": 2048, "server_identifier": "ak", "public": a.tpm.AttestationKey},
		},
	}
}

var bootTime = sync.OnceValue(func() string {
	var system unix.Sysinfo_t
	_ = unix.Sysinfo(&system)
	return time.Now().UTC().Add(-time.Duration(system.Uptime) * time.Second).Format("2006-01-02T15:04:05-07:00")
})
