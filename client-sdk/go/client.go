// Package quoth makes private lookups, intersects sets and evaluates circuits on encrypted inputs.
// It decrypts a reply only after it has checked that published code computed it from published data.
package quoth

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
	"quoth.invalid/quoth/client-sdk/go/internal/driver"
)

// Client asks one deployment. Make one and share it among goroutines: it keeps the log between calls.
//
// A context's deadline limits a whole call, and the server is told how much time is left.
type Client struct {
	instances *instances
	driver    *driver.Driver
}

// FromConfig reads a quoth.toml. An empty path means $QUOTH_CONFIG, or else .quoth/quoth.toml.
// Nothing is contacted yet.
func FromConfig(path string, options ...ClientOption) (*Client, error) {
	chosen := setup{&http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 90 * time.Second}}
	for _, option := range options {
		option(&chosen)
	}
	path, err := filepath.Abs(cmp.Or(path, os.Getenv("QUOTH_CONFIG"), ".quoth/quoth.toml"))
	if err != nil {
		return nil, blame(ErrBadInput, err)
	}
	settings, err := os.ReadFile(path)
	if err != nil {
		return nil, blame(ErrBadInput, err)
	}
	first, found, err := open(settings)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	folder, transport := filepath.Dir(path), chosen.transport.Clone()
	transport.TLSClientConfig = cmp.Or(transport.TLSClientConfig, new(tls.Config))
	if found.CAFile != nil {
		if transport.TLSClientConfig.RootCAs, err = authorities(driver.Resolve(folder, *found.CAFile)); err != nil {
			first.Close()
			return nil, blame(ErrBadInput, fmt.Errorf("ca_file is unusable: %w", err))
		}
	}
	pool := &instances{settings: settings, reuseKeys: found.ReuseKeys, calls: map[*core.Instance]int{first: 0}}
	return &Client{pool, driver.New(folder, transport, found.ReuseKeys)}, nil
}

// Close lets go of the client's memory and connections. Calls that are under way fail.
func (c *Client) Close() {
	c.instances.close()
	c.driver.Close()
}

func (c *Client) call(ctx context.Context, method string, arguments any, token *string, result any) error {
	request := map[string]any{"call": map[string]any{method: arguments}, "token": token}
	start := time.Now()
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline {
		// It is rounded up, so that the context has expired when the core gives up.
		request["timeout_ms"] = max(deadline.Sub(start), 0).Milliseconds() + 1
	}
	message, err := json.Marshal(request)
	if err != nil {
		return blame(ErrBadInput, err)
	}
	instance, err := c.instances.borrow()
	if err != nil {
		return err
	}
	defer c.instances.giveBack(instance)
	ended, err := c.driver.Run(ctx, instance, message, start)
	if errors.Is(err, context.Canceled) {
		return err
	} else if err != nil {
		return blame(ErrUnavailable, err)
	}
	err = decode(ended, result)
	if errors.Is(err, ErrUnverified) {
		c.instances.hasFailedCheck.Store(true)
	}
	if errors.Is(err, ErrUnavailable) && hasDeadline && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: %w", err, context.DeadlineExceeded)
	}
	return err
}

func decode(text []byte, result any) error {
	ended := struct {
		Result any      `json:"result"`
		Error  *failure `json:"error"`
	}{Result: result}
	if err := json.Unmarshal(text, &ended); err != nil {
		return blame(ErrUnavailable, err)
	}
	if ended.Error != nil {
		return ended.Error.asError()
	}
	return nil
}

func authorities(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(pem) {
		err = errors.New("it holds no certificate")
	}
	return pool, err
}
