package main

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
)

var first, second, third = strings.Repeat("1", 64), strings.Repeat("2", 64), strings.Repeat("3", 64)

// storeList stores a list of two partitions with a shard each, and gives its root.
func storeList(t *testing.T, dir string, shards [2]string) string {
	content, leaves := fileHeader+"\n", [][]byte{}
	for _, shard := range shards {
		description := fmt.Sprintf(`{"parameters":{},"set":null,"row_bytes":1,"shards":[{"rows":1,"root":%q}]}`, shard)
		content, leaves = content+description+"\n", append(leaves, rfc6962.DefaultHasher.HashLeaf([]byte(description)))
	}
	root := hex.EncodeToString(rfc6962.DefaultHasher.HashChildren(leaves[0], leaves[1]))
	storeFile(t, dir, root, content)
	return root
}

func storeFile(t *testing.T, dir, root, content string) {
	if err := os.WriteFile(filepath.Join(dir, root+".shard"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func partitioned(dataset, kind, list string) string {
	return strings.Replace(manifest(dataset, kind, "0"), `"body":{`, fmt.Sprintf(`"body":{"partitions":{"root":%q},`, list), 1)
}

func TestAListOfPartitionsNamesItsShardsAsAManifestDoes(t *testing.T) {
	dir := t.TempDir()
	list, other := storeList(t, dir, [2]string{second, first}), storeList(t, dir, [2]string{second, third})
	renamed := strings.Repeat("4", 64)
	content, _ := os.ReadFile(filepath.Join(dir, list+".shard"))
	storeFile(t, dir, renamed, string(content))
	lookup, set := partitioned("a", "lookup", list), partitioned("b", "set", list)
	for name, c := range map[string]struct{ log, public string }{
		"a lookup dataset":            {lookup, "list 1 2"},
		"a set":                       {set, ""},
		"a set's list":                {set + lookup, ""},
		"a set's shard":               {set + manifest("a", "lookup", first), ""},
		"a set's shard in a list":     {set + partitioned("a", "lookup", other), "other 3"},
		"a revocation":                {lookup + `{"honoured":true,"subject":"dataset/a","body":{}}`, ""},
		"a list under another root":   {partitioned("a", "lookup", renamed), ""},
		"a list that was pruned":      {partitioned("a", "lookup", strings.Repeat("5", 64)) + lookup, "list 1 2"},
		"a list outside of the store": {partitioned("a", "lookup", "../"+filepath.Base(dir)+"/"+list), ""},
	} {
		names := strings.NewReplacer(list, "list", other, "other", first, "1", second, "2", third, "3")
		if found := names.Replace(publicAmong(t, dir, c.log, list, other, first, second, third)); found != c.public {
			t.Errorf("%s: %q are public", name, found)
		}
	}
}

func TestThePrunersTokenReadsListsOfPartitionsAndNoShard(t *testing.T) {
	dir := t.TempDir()
	store, err := open(dir, access{write: "writer", prune: "pruner"})
	if err != nil {
		t.Fatal(err)
	}
	list := storeList(t, dir, [2]string{first, second})
	storeFile(t, dir, first, fileHeader+"\n"+`{"shards":[{"root":"`+second+`"}]}`+"\n")
	for _, c := range []struct {
		root, token string
		status      int
	}{
		{list, "pruner", http.StatusOK},
		{list, "", http.StatusUnauthorized},
		{first, "pruner", http.StatusUnauthorized},
		{second, "pruner", http.StatusNotFound},
	} {
		request, response := httptest.NewRequest(http.MethodGet, "/"+c.root+".shard", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+c.token)
		if store.handler().ServeHTTP(response, request); response.Code != c.status {
			t.Errorf("%+v gave %d", c, response.Code)
		}
	}
}
