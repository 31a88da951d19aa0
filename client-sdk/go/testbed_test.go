package quoth_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	quoth "quoth.invalid/quoth/client-sdk/go"
)

// One of the configurations of client-sdk/conftest.py, in a folder of its own and with these lines changed or added.
func config(t *testing.T, name string, lines ...string) string {
	t.Helper()
	folder := os.Getenv("QUOTH_TESTBED")
	if folder == "" {
		t.Fatal("these tests need a deployment: run make test-sdks")
	}
	text := string(must(os.ReadFile(filepath.Join(folder, name+".toml")))(t))
	for _, line := range lines {
		setting := regexp.MustCompile("(?m)^" + strings.Fields(line)[0] + " = .*")
		if setting.MatchString(text) {
			text = setting.ReplaceAllLiteralString(text, line)
		} else {
			text = line + "\n" + text
		}
	}
	path := filepath.Join(t.TempDir(), "quoth.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t *testing.T, path string, options ...quoth.ClientOption) *quoth.Client {
	t.Helper()
	client := must(quoth.FromConfig(path, options...))(t)
	t.Cleanup(client.Close)
	return client
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// The error must have this class and no other.
func failed(t *testing.T, err, class error, cause string) quoth.Error {
	t.Helper()
	for _, each := range []error{quoth.ErrBadInput, quoth.ErrUnavailable, quoth.ErrUnverified} {
		if errors.Is(err, each) != errors.Is(class, each) {
			t.Fatalf("got %v, want %v", err, class)
		}
	}
	var details *quoth.Error
	if !errors.As(err, &details) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want %q", err, cause)
	}
	return *details
}
