package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestThePrunersTokenDeletesButNeitherReadsNorWrites(t *testing.T) {
	store, err := open(t.TempDir(), access{write: "writer", read: "reader", prune: "pruner"})
	if err != nil {
		t.Fatal(err)
	}
	handler, shard, other := store.handler(), strings.Repeat("ab", 32)+".shard", strings.Repeat("cd", 32)+".shard"
	aside := shard + ".0123456789abcdef.pruning"
	for _, step := range []struct {
		method, name, destination, token string
		status                           int
		body                             string
	}{
		{http.MethodPut, shard, "", "pruner", http.StatusUnauthorized, ""},
		{http.MethodPut, shard, "", "writer", http.StatusCreated, ""},
		{http.MethodGet, shard, "", "pruner", http.StatusUnauthorized, ""},
		{http.MethodGet, "", "", "reader", http.StatusUnauthorized, ""},
		{http.MethodDelete, shard, "", "", http.StatusUnauthorized, ""},
		{http.MethodDelete, shard, "", "reader", http.StatusUnauthorized, ""},
		{"MOVE", shard, aside, "reader", http.StatusUnauthorized, ""},
		{"MOVE", shard, other, "pruner", http.StatusBadRequest, ""},
		{"MOVE", shard, other + ".0123456789abcdef.pruning", "pruner", http.StatusBadRequest, ""},
		{"MOVE", shard, "", "pruner", http.StatusBadRequest, ""},
		{http.MethodDelete, "..%2f" + shard, "", "pruner", http.StatusNotFound, ""},
		{http.MethodGet, "", "", "pruner", http.StatusOK, listingHeader + "\n" + shard + "\n"},
		{"MOVE", shard, aside, "pruner", http.StatusOK, ""},
		{http.MethodGet, shard, "", "reader", http.StatusNotFound, ""},
		{http.MethodGet, aside, "", "reader", http.StatusNotFound, ""},
		{http.MethodGet, "", "", "writer", http.StatusOK, listingHeader + "\n" + aside + "\n"},
		{"MOVE", aside, shard, "pruner", http.StatusOK, ""},
		{http.MethodGet, shard, "", "reader", http.StatusOK, "rows"},
		{http.MethodDelete, shard, "", "pruner", http.StatusOK, ""},
		{http.MethodDelete, shard, "", "writer", http.StatusOK, ""},
		{http.MethodGet, "", "", "pruner", http.StatusOK, listingHeader + "\n"},
	} {
		request, response := httptest.NewRequest(step.method, "/"+step.name, strings.NewReader("rows")), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+step.token)
		request.Header.Set("Destination", "https://store.example/store/"+step.destination)
		handler.ServeHTTP(response, request)
		if response.Code != step.status || (step.status == http.StatusOK && response.Body.String() != step.body) {
			t.Fatalf("%+v gave %d %q", step, response.Code, response.Body)
		}
	}
}
