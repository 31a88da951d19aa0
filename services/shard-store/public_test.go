package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

func manifest(dataset, kind, root string) string {
	return fmt.Sprintf(`{"honoured":true,"subject":"dataset/%s","dataset_kind":%q,"body":{"shards":[{"root":%q}]}}`+"\n", dataset, kind, root)
}

func TestOnlyShardsThatALookupDatasetNamedFirstArePublic(t *testing.T) {
	const revocation = `{"honoured":true,"subject":"dataset/a","body":{"reason":""}}` + "\n"
	skipped := func(line string) string { return strings.Replace(line, "true", "false", 1) }
	lookup := manifest("a", "lookup", "1")
	for name, c := range map[string]struct{ log, public string }{
		"old versions":                 {lookup + manifest("a", "lookup", "2"), "1 2"},
		"no kind":                      {strings.Replace(lookup, "dataset_kind", "other", 1), ""},
		"other kinds":                  {manifest("a", "set", "1") + manifest("b", "circuit", "2") + manifest("c", "outside", "3"), ""},
		"another's shard":              {manifest("b", "circuit", "1") + lookup, ""},
		"its own set's shard":          {manifest("a", "set", "1") + lookup, ""},
		"a skipped set's shard":        {skipped(manifest("b", "set", "1")) + lookup, ""},
		"a skipped manifest":           {skipped(lookup), ""},
		"a revocation":                 {lookup + revocation + manifest("a", "lookup", "2"), "2"},
		"a revoked shard, by another":  {lookup + revocation + manifest("b", "lookup", "1"), ""},
		"a revoked shard, again":       {lookup + revocation + lookup, "1"},
		"a dataset that becomes a set": {lookup + manifest("a", "set", "2"), ""},
		"skipped entries":              {lookup + skipped(revocation) + `{"honoured":false,"body":"text"}`, "1"},
	} {
		if found := publicAmong(t, "", c.log, "1", "2", "3"); found != c.public {
			t.Errorf("%s: %q are public", name, found)
		}
	}
}

func publicAmong(t *testing.T, dir, log string, roots ...string) string {
	t.Helper()
	public := &publicShards{dir: dir, readLog: func() ([]byte, error) { return []byte(log), nil }}
	return strings.Join(slices.DeleteFunc(roots, func(root string) bool {
		isPublic, err := public.contains(root)
		if err != nil {
			t.Fatal(err)
		}
		return !isPublic
	}), " ")
}

func TestNoShardIsPublicBehindAPrivateGatewayOrWithoutTheLog(t *testing.T) {
	var logErr error
	a := access{write: "right", public: &publicShards{readLog: func() ([]byte, error) {
		return []byte(manifest("a", "lookup", "1")), logErr
	}}}
	expect := func(status int, header, value string) {
		t.Helper()
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set(header, value)
		if admitted := a.admitsReader(response, request, "1"); admitted != (status == http.StatusOK) || response.Code != status {
			t.Errorf("%s: %s gave %d", header, value, response.Code)
		}
	}
	expect(http.StatusOK, "Accept", "*/*")
	expect(http.StatusUnauthorized, privateHeader, "1")
	logErr, a.public.readAt = errors.New("the log is down"), time.Time{}
	expect(http.StatusServiceUnavailable, "Authorization", "Bearer ")
	expect(http.StatusOK, "Authorization", "Bearer right")
}
