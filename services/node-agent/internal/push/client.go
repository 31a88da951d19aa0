package push

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	plainJSON        = "application/json"
	jsonAPI          = "application/vnd.api+json"
	requestTimeout   = 20 * time.Second
	maxResponseBytes = 1 << 20
)

type object = map[string]any

// refusalError is an HTTP response whose status is not a success.
type refusalError struct {
	text       string
	retryAfter time.Duration
}

func (r *refusalError) Error() string { return r.text }

func newClient(authorityFile string) (*http.Client, error) {
	authority, err := os.ReadFile(authorityFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", authorityFile)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute}
	return &http.Client{Transport: transport, Timeout: requestTimeout}, nil
}

// sendResource sends the verifier one resource of its JSON:API.
func (a *Agent) sendResource(ctx context.Context, method, path, kind string, attributes object, answer any) error {
	return a.send(ctx, method, a.verifier+"/v3.0"+path, jsonAPI, object{"data": object{"type": kind, "attributes": attributes}}, answer)
}

func (a *Agent) send(ctx context.Context, method, url, contentType string, body object, answer any) error {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(content))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if a.token != "" && strings.HasPrefix(url, a.verifier+"/v3.0/") {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := a.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // The body was only read.
	text, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return &refusalError{fmt.Sprintf("%s %s: %.300s", request.URL.Host, response.Status, text), time.Duration(seconds) * time.Second}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}
