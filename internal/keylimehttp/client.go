// Package keylimehttp sends JSON to Keylime's services, for the operator and for the node agent.
package keylimehttp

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
	"time"
)

const maxResponseBytes = 1 << 20

// Client trusts one certificate authority.
type Client struct{ http *http.Client }

// Request is one call.
type Request struct {
	Method, URL string
	// Body is sent as JSON of this ContentType, unless it is nil.
	Body        map[string]any
	ContentType string
	// Token is a bearer token, or empty.
	Token string
}

// RefusalError is a response whose status is not a success.
type RefusalError struct {
	Status int
	// RetryAfter is zero unless the service asked for a pause.
	RetryAfter time.Duration
	text       string
}

func (r *RefusalError) Error() string { return r.text }

// New takes the authority's PEM file. own gives the client's certificate, and is nil if it has none.
func New(authorityFile string, own func(*tls.CertificateRequestInfo) (*tls.Certificate, error), timeout time.Duration) (Client, error) {
	authority, err := os.ReadFile(authorityFile)
	if err != nil {
		return Client{}, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authority) {
		return Client{}, fmt.Errorf("%s holds no certificate", authorityFile)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, GetClientCertificate: own}, IdleConnTimeout: time.Minute}
	return Client{&http.Client{Transport: transport, Timeout: timeout}}, nil
}

// Do decodes the response into answer, unless that is nil.
func (c Client) Do(ctx context.Context, r Request, answer any) error {
	var content []byte
	if r.Body != nil {
		content, _ = json.Marshal(r.Body)
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(content))
	if err != nil {
		return err
	}
	if r.Body != nil {
		request.Header.Set("Content-Type", r.ContentType)
	}
	if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	response, err := c.http.Do(request)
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
		message := fmt.Sprintf("%s %s: %s: %.300q", r.Method, request.URL.Host, response.Status, text)
		return &RefusalError{response.StatusCode, time.Duration(seconds) * time.Second, message}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}
