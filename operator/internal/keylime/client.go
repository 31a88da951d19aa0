// Package keylime is an administrator's client for a Keylime verifier in push mode. It needs no registrar, since
// enrolment has already shown that the agent's key is in the node's TPM.
package keylime

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"quoth.invalid/quoth/internal/keylimehttp"
)

// The values of an agent's attestation_status. Its operational_state is no use, since a failure does not change it.
const (
	Pending = "PENDING"
	Pass    = "PASS"
	Fail    = "FAIL"
)

const (
	// The prefix avoids a clash with any other agent that the node runs for the same Keylime.
	idPrefix       = "quoth-"
	requestTimeout = 10 * time.Second
)

// ErrUnknown means that the verifier does not list the agent.
var ErrUnknown = errors.New("no such agent")

// Client calls the verifier.
type Client struct {
	http     keylimehttp.Client
	verifier string
}

// Agent is the verifier's record of a node.
type Agent struct {
	Verdict string `json:"attestation_status"`
	// Metadata is the text that Watch stored with the record.
	Metadata string `json:"meta_data"`
}

// New takes a folder with ca.crt, and an administrator's tls.crt and tls.key.
func New(verifier, folder string) (*Client, error) {
	// The files are read for each connection, so that a renewed certificate needs no restart.
	own := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key"))
		return &certificate, err
	}
	client, err := keylimehttp.New(filepath.Join(folder, "ca.crt"), own, requestTimeout)
	return &Client{client, verifier}, err
}

// Agent returns ErrUnknown until Watch has been called.
func (c *Client) Agent(ctx context.Context, id string) (Agent, error) {
	var agent Agent
	err := c.call(ctx, http.MethodGet, id, nil, &agent)
	return agent, err
}

// Watch makes the verifier check an agent against a policy from now on. Any earlier verdict is lost,
// since the only way to change a policy is to remove the agent and add it again.
func (c *Client) Watch(ctx context.Context, id string, key []byte, policy Policy) error {
	if err := c.Forget(ctx, id); err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, id, map[string]any{
		"ak_tpm":                     key,
		"tpm_policy":                 policy.json(),
		"metadata":                   policy.Metadata(key),
		"accept_tpm_hash_algs":       []string{"sha256"},
		"accept_tpm_encryption_algs": []string{"rsa"},
		"accept_tpm_signing_algs":    []string{"rsassa"},
		// The verifier requires these fields even when they are unused.
		"runtime_policy": "", "ima_sign_verification_keys": "", "revocation_key": "", "mb_policy": nil, "mb_policy_name": "",
	}, nil)
}

// Forget removes an agent, if the verifier has it.
func (c *Client) Forget(ctx context.Context, id string) error {
	if err := c.call(ctx, http.MethodDelete, id, nil, nil); !errors.Is(err, ErrUnknown) {
		return err
	}
	return nil
}

func (c *Client) call(ctx context.Context, method, id string, body map[string]any, results any) error {
	address := c.verifier + "/v2.5/agents/" + idPrefix + url.PathEscape(id)
	request := keylimehttp.Request{Method: method, URL: address, Body: body, ContentType: "application/json"}
	var answer any
	if results != nil {
		answer = &struct {
			Results any `json:"results"`
		}{results}
	}
	err := c.http.Do(ctx, request, answer)
	if refused, isRefusal := errors.AsType[*keylimehttp.RefusalError](err); isRefusal && refused.Status == http.StatusNotFound {
		return ErrUnknown
	}
	return err
}
