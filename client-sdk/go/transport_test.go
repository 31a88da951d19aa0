package quoth_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	quoth "quoth.invalid/quoth/client-sdk/go"
)

func logOf(t *testing.T, path string) string {
	return regexp.MustCompile(`(?m)^log = "(.*)"`).FindStringSubmatch(string(must(os.ReadFile(path))(t)))[1]
}

func TestTokensAndAuthorities(t *testing.T) {
	path, ctx := config(t, "guarded", `token_file = "token"`), t.Context()
	equal(t, os.WriteFile(filepath.Join(filepath.Dir(path), "token"), []byte("open-sesame\n"), 0o600), nil)
	client := open(t, path)
	equal(t, must(client.Get(ctx, "ports", "22"))(t).Value.Text, "ssh")
	_, err := client.Get(ctx, "ports", "22", quoth.Token("wrong"))
	failed(t, err, quoth.ErrBadInput, "not authorised")

	stranger := httptest.NewTLSServer(http.NotFoundHandler())
	defer stranger.Close()
	_, err = open(t, config(t, "guarded", fmt.Sprintf("log = %q", stranger.URL))).Datasets(ctx)
	failed(t, err, quoth.ErrUnavailable, "certificate")
}

type watched struct {
	net.Conn
	isClosed atomic.Bool
	open     *atomic.Int32
}

func (w *watched) Close() error {
	if !w.isClosed.Swap(true) {
		w.open.Add(-1)
	}
	return w.Conn.Close()
}

func TestTwoCallsShareNoKeysOrConnectionUnlessKeysAreReused(t *testing.T) {
	for name, mayLink := range map[string]bool{"forged": false, "forged-reusing": true} {
		var stillOpen atomic.Int32
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			connection, err := new(net.Dialer).DialContext(ctx, network, address)
			stillOpen.Add(1)
			return &watched{Conn: connection, open: &stillOpen}, err
		}
		path := config(t, name)
		traffic := func(client *quoth.Client) map[string]bool {
			equal(t, must(client.Get(t.Context(), "records", "599"))(t).Raw, record(599))
			return recording(t, strings.TrimSuffix(logOf(t, path), "log")+"recording")
		}
		client := open(t, path, quoth.Transport(&http.Transport{DialContext: dial}))
		// A second client starts from the same module, and must still make other keys.
		first, second, strangers := traffic(client), traffic(client), traffic(open(t, path))
		for mark := range second {
			equal(t, []bool{first[mark], strangers[mark]}, []bool{mayLink, false})
		}
		for mark := range first {
			equal(t, strangers[mark], false)
		}
		equal(t, stillOpen.Load() > 0, mayLink)
	}
}

// The keys and the connections of the exchanges since this was last asked.
func recording(t *testing.T, address string) map[string]bool {
	response, err := http.Get(address)
	equal(t, err, nil)
	defer func() { _ = response.Body.Close() }()
	var requests []struct {
		Connection int
		Head       string
	}
	equal(t, json.NewDecoder(response.Body).Decode(&requests), nil)
	marks := map[string]bool{}
	for _, request := range requests {
		if keys := regexp.MustCompile("quoth-keys: .*").FindString(request.Head); keys != "" {
			marks[keys], marks[fmt.Sprint(request.Connection)] = true, true
		}
	}
	equal(t, len(marks) >= 2, true)
	return marks
}

func TestADeadlineOrACancellationEndsACallAndItsConnection(t *testing.T) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer func() { _ = silent.Close() }()
	client := open(t, config(t, "honest", fmt.Sprintf(`pir = "http://%s"`, silent.Addr())))

	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		if connection, err := silent.Accept(); err == nil {
			cancel()
			_, _ = io.Copy(io.Discard, connection)
		}
	}()
	_, err := client.Get(ctx, "ports", "22")
	equal(t, err, context.Canceled)
	<-hungUp

	ctx, cancel = context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err = client.Get(ctx, "ports", "22")
	failed(t, err, quoth.ErrUnavailable, "deadline")
	equal(t, errors.Is(err, context.DeadlineExceeded), true)
	equal(t, must(client.Intersect(t.Context(), "breached", []string{"qwerty"}))(t).Items[0].Status, quoth.Found)
}

func TestAChosenProxyIsNeverBypassed(t *testing.T) {
	refuse := func(*http.Request) (*url.URL, error) { return nil, errors.New("the proxy was asked") }
	client := open(t, config(t, "honest"), quoth.Transport(&http.Transport{Proxy: refuse}))
	_, err := client.Get(t.Context(), "ports", "22")
	failed(t, err, quoth.ErrUnavailable, "cannot reach the server")
}

func TestALogsHostMayRedirectAndCompress(t *testing.T) {
	log := logOf(t, config(t, "forged"))
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, isMoved := strings.CutPrefix(r.URL.Path, "/moved")
		if !isMoved {
			http.Redirect(w, r, "/moved"+file, http.StatusFound)
			return
		}
		response, err := http.Get(log + file)
		if err != nil {
			panic(err)
		}
		defer func() { _ = response.Body.Close() }()
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(response.StatusCode)
		packer := gzip.NewWriter(w)
		_, _ = io.Copy(packer, response.Body)
		_ = packer.Close()
	}))
	defer host.Close()
	client := open(t, config(t, "honest", fmt.Sprintf("log = %q", host.URL)))
	equal(t, must(client.Get(t.Context(), "ports", "22"))(t).Value.Text, "ssh")
}

func TestTheLogsStateIsSavedWhereItCanBeAndReadBack(t *testing.T) {
	path, states := config(t, "honest"), t.TempDir()
	t.Setenv("XDG_STATE_HOME", states)
	must(open(t, path).Datasets(t.Context()))(t)
	beside := must(filepath.Glob(filepath.Join(filepath.Dir(path), "client-state", "*.log")))(t)
	equal(t, len(beside), 1)

	// No draft can be made there now, even by root.
	drafts := beside[0] + ".pending"
	equal(t, errors.Join(os.Remove(beside[0]), os.Remove(drafts), os.WriteFile(drafts, nil, 0o600)), nil)
	must(open(t, path).Datasets(t.Context()))(t)
	saved := must(filepath.Glob(filepath.Join(states, "quoth", "*.log")))(t)
	equal(t, len(saved), 1)

	equal(t, os.WriteFile(saved[0], []byte("damaged"), 0o600), nil)
	_, err := open(t, path).Datasets(t.Context())
	failed(t, err, quoth.ErrBadInput, "$XDG_STATE_HOME/quoth/")
}
