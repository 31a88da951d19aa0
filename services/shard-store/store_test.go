package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyWholeShardsFromTheTokensHolderAreKept(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ".upload-1"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	store, err := open(dir, access{write: "right", read: "reader"})
	if err != nil {
		t.Fatal(err)
	}
	handler, shard := store.handler(), "/"+strings.Repeat("ab", 32)+".shard"
	cutShort := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	for _, step := range []struct {
		method, path, token string
		body                io.Reader
		status              int
	}{
		{http.MethodPut, shard, "", strings.NewReader("forged"), http.StatusUnauthorized},
		{http.MethodPut, shard, "reader", strings.NewReader("forged"), http.StatusUnauthorized},
		{http.MethodGet, shard, "right", nil, http.StatusNotFound},
		{http.MethodPut, shard, "right", strings.NewReader("rows"), http.StatusCreated},
		{http.MethodPut, shard, "wrong", strings.NewReader("forged"), http.StatusUnauthorized},
		{http.MethodPut, shard, "right", cutShort, http.StatusInternalServerError},
		{http.MethodPut, "/..%2fescaped.shard", "right", strings.NewReader("rows"), http.StatusNotFound},
		{http.MethodGet, shard, "", nil, http.StatusUnauthorized},
		{http.MethodHead, shard, "wrong", nil, http.StatusUnauthorized},
		{http.MethodGet, shard, "reader", nil, http.StatusOK},
		{http.MethodGet, shard, "right", nil, http.StatusOK},
	} {
		request, response := httptest.NewRequest(step.method, step.path, step.body), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+step.token)
		handler.ServeHTTP(response, request)
		if response.Code != step.status || (step.status == http.StatusOK && response.Body.String() != "rows") {
			t.Fatalf("%+v gave %d %q", step, response.Code, response.Body)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Fatalf("the folder holds %v", files)
	}
}
