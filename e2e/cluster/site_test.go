//go:build cluster

package cluster

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	gatewayURL = "https://quoth-gateway.quoth.svc.cluster.local"
	issuer     = "https://id.example"
	// Clients ask for these, so they must not appear in any log or metric.
	askedKey    = "person-77@example.org"
	askedMember = "member-77"
)

// site holds the administrator's folder, and the state that each step leaves for later ones.
type site struct {
	dir            string
	issuerKey      ed25519.PrivateKey
	https          *http.Client
	firstExpiry    string
	stopPrometheus func()
	stopSealedNode func()
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// admin runs the CLI with the administrator's keys.
func (s *site) admin(t *testing.T, arguments ...string) string {
	t.Helper()
	return run(t, "quoth", append([]string{"--config", s.path("quoth.toml")}, arguments...)...)
}

// fetchKeys follows the chart's notes.
func (s *site) fetchKeys(t *testing.T) {
	archive, err := base64.StdEncoding.DecodeString(kubectl(t, "get", "secret/quoth-dev-admin", "--output=jsonpath={.data.archive}"))
	check(t, err)
	check(t, os.Mkdir(s.dir, 0o700))
	_, err = try(string(archive), "tar", "-x", "-C", s.dir)
	check(t, err)

	// The gateway ignores a token until the upgrade gives it an issuer.
	_, s.issuerKey, _ = ed25519.GenerateKey(nil)
	write(t, s.path("token"), s.token("app"))
	write(t, s.path("quoth.toml"), "token_file = 'token'\n"+read(t, s.path("quoth.toml")))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, s.path("ca.pem"))))
	s.https = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}, Timeout: time.Minute}
}

// app is the configuration of a client with a state of its own.
type app string

func (s *site) newApp(t *testing.T, protocol string) app {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ca.pem"), read(t, s.path("ca.pem")))
	settings := fmt.Sprintf("protocol = %q\ntoken_file = %q\n", protocol, s.path("token"))
	return app(write(t, filepath.Join(dir, "client.toml"), settings+read(t, s.path("client.toml"))))
}

func (a app) try(input string, arguments ...string) (string, error) {
	return try(input, "quoth", append([]string{"--config", string(a)}, arguments...)...)
}

// lookUp and intersect fail on a wrong answer too.
func (a app) lookUp() error {
	output, err := a.try("", "get", "people", askedKey)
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

func (s *site) token(subject string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss":%q,"sub":%q,"aud":"quoth","exp":%d}`, issuer, subject, time.Now().Add(time.Hour).Unix())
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
