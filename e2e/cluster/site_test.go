//go:build cluster

package cluster

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	gatewayURL = "https://quoth-gateway.quoth.svc.cluster.local"
	// This is the address of the machine that runs the tests, in the test cluster's own network.
	hub    = "10.200.0.1"
	issuer = "https://id.example"
	// Clients ask for these, so they must not appear in any log or metric.
	askedKey    = "person-77@example.org"
	askedMember = "member-77"
)

// site holds the administrator's folder, and the state that each step leaves for later ones.
type site struct {
	dir          string
	node2, node3 *machine
	issuerKey    ed25519.PrivateKey
	https        *http.Client
	firstExpiry  string
	retiredShard string
	bucket       *bucket
	// stopAccountLookups reports how the lookups in the Publication's dataset went.
	stopAccountLookups func(*testing.T)
	stopPrometheus     func()
	stopSealedNode     func()
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// admin runs the CLI with the administrator's keys.
func (s *site) admin(t *testing.T, arguments ...string) string {
	t.Helper()
	return run(t, "quoth", append([]string{"--config", s.path("quoth.toml")}, arguments...)...)
}

func (s *site) prepareClients(t *testing.T) {
	// The gateway ignores a token until the upgrade gives it an issuer.
	_, s.issuerKey, _ = ed25519.GenerateKey(nil)
	write(t, s.path("token"), s.token("app", "fraud"))
	write(t, s.path("quoth.toml"), "token_file = 'token'\n"+read(t, s.path("quoth.toml")))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, s.path("ca.pem"))))
	s.https = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, Timeout: time.Minute}
}

// app is the configuration of a client with a state of its own.
type app string

func (s *site) newApp(t *testing.T, protocol string) app {
	return s.newAppAs(t, protocol, read(t, s.path("token")))
}

func (s *site) newAppAs(t *testing.T, protocol, token string) app {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ca.pem"), read(t, s.path("ca.pem")))
	write(t, filepath.Join(dir, "token"), token)
	settings := fmt.Sprintf("protocol = %q\ntoken_file = 'token'\n", protocol)
	return app(write(t, filepath.Join(dir, "client.toml"), settings+read(t, s.path("client.toml"))))
}

// newAppWith has a setting in place of the least level that `quoth init` wrote, which is also the default.
func (s *site) newAppWith(t *testing.T, setting string) app {
	app := s.newApp(t, "grpc")
	write(t, string(app), strings.Replace(read(t, string(app)), `min_level = "host"`, setting, 1))
	return app
}

func (a app) try(input string, arguments ...string) (string, error) {
	return try(input, "quoth", append([]string{"--config", string(a)}, arguments...)...)
}

// lookUp and intersect fail on a wrong answer too.
func (a app) lookUp() error { return a.lookUpIn("people") }

func (a app) lookUpIn(dataset string) error {
	output, err := a.try("", "get", dataset, askedKey)
	if err == nil && !strings.Contains(output, "town 77 of edition ") {
		return fmt.Errorf("the lookup gave %q", output)
	}
	return err
}

func (a app) intersect() error {
	output, err := a.try("stranger\n"+askedMember+"\n", "intersect", "members", "-")
	if err == nil && output != askedMember+"\n" {
		return fmt.Errorf("the intersection gave %q", output)
	}
	return err
}

func (s *site) token(subject string, groups ...string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims, _ := json.Marshal(map[string]any{"iss": issuer, "sub": subject, "groups": groups, "aud": "quoth", "exp": time.Now().Add(time.Hour).Unix()})
	signed := encode([]byte(`{"alg":"EdDSA","typ":"JWT"}`)) + "." + encode(claims)
	return signed + "." + encode(ed25519.Sign(s.issuerKey, []byte(signed)))
}

func (s *site) keySet() string {
	public := base64.RawURLEncoding.EncodeToString(s.issuerKey.Public().(ed25519.PublicKey))
	return fmt.Sprintf(`{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":%q}]}`, public)
}

type reply struct {
	status int
	header http.Header
	body   string
}

// call takes headers as names and values in turn.
func (s *site) call(t *testing.T, method, url, body string, headers ...string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.https.Do(request)
	check(t, err)
	content, err := io.ReadAll(response.Body)
	check(t, err)
	check(t, response.Body.Close())
	return reply{response.StatusCode, response.Header, string(content)}
}

func (r reply) expect(t *testing.T, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Fatalf("expected %d and %q, got %d %q", status, text, r.status, r.body)
	}
}

// counts gives one series of each pod of a Dataset, by the pod's address.
func (s *site) counts(t *testing.T, dataset, series string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, address := range fields(t, "{.items[*].status.podIP}", "pods", "--selector=quoth.internal/dataset="+dataset) {
		_, rest, _ := strings.Cut(s.call(t, http.MethodGet, "http://"+address+":9090/metrics", "").body, "\n"+series+" ")
		var count int
		_, _ = fmt.Sscan(rest, &count)
		counts[address] = count
	}
	return counts
}
