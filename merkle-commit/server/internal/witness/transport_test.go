package witness

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAWitnessCannotFloodOrRedirectTheLog(t *testing.T) {
	reached := false
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/flood":
			_, _ = io.WriteString(w, strings.Repeat("x", maxAnswerBytes+1))
		case "/redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		default:
			reached = true
		}
	}))
	defer server.Close()
	var codes []string
	redirecting := &endpoint{}
	client := http.Client{Transport: &transport{
		endpoints: map[string]*endpoint{server.URL + "/flood": {}, server.URL + "/redirect": redirecting},
		report:    func(_, code string) { codes = append(codes, code) },
	}}
	ask := func(ctx context.Context, path string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+path, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		_, err = io.ReadAll(response.Body)
		return errors.Join(err, response.Body.Close())
	}

	if _, bounded := errors.AsType[*http.MaxBytesError](ask(t.Context(), "/flood")); !bounded {
		t.Error("an overlong answer was read whole")
	}
	if err := ask(t.Context(), "/redirect"); err == nil || reached || redirecting.failedAt.Load() == nil {
		t.Errorf("a redirect gave %v", err)
	}
	// A pause that no slow machine can outlast.
	redirecting.failedAt.Store(new(time.Now().Add(time.Hour)))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := ask(ctx, "/redirect"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a request during the pause gave %v", err)
	}
	if !slices.Equal(codes, []string{"200", "307"}) {
		t.Errorf("the witness was asked with the results %v", codes)
	}
}
