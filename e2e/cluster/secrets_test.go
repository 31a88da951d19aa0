//go:build cluster

package cluster

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shardURL is that of the first shard of a dataset's latest version.
func (s *site) shardURL(t *testing.T, name string) string {
	var entry struct {
		Body struct{ Shards []struct{ Root string } }
	}
	check(t, json.Unmarshal([]byte(s.admin(t, "log", "show", "dataset/"+name, "--last=1", "--json")), &entry))
	return gatewayURL + "/store/" + entry.Body.Shards[0].Root + ".shard"
}

// shards runs while the gateway asks for no JWT.
func (s *site) shards(t *testing.T) {
	s.call(t, http.MethodGet, s.shardURL(t, "people"), "").expect(t, http.StatusOK, "quoth/v1/shard")
	token, err := base64.StdEncoding.DecodeString(fields(t, "{.data.token}", "secret/quoth-store-reader")[0])
	check(t, err)
	reader := []string{"Authorization", "Bearer " + string(token)}
	for _, name := range []string{"members", "scoring"} {
		shard := s.shardURL(t, name)
		s.call(t, http.MethodGet, shard, "").expect(t, http.StatusUnauthorized, "token")
		s.call(t, http.MethodGet, shard, "", reader...).expect(t, http.StatusOK, "quoth/v1/shard")
		s.call(t, http.MethodPut, shard, "rows", reader...).expect(t, http.StatusUnauthorized, "token")
	}
}

func secretsOfPods(t *testing.T) {
	for deployment, wanted := range map[string]string{
		"log":       "quoth-log-keys",
		"witness":   "quoth-witness-key",
		"store":     "quoth-store-token quoth-store-reader quoth-store-pruner",
		"people-0":  "quoth-store-reader",
		"members-0": "members-oprf quoth-store-reader",
	} {
		await(t, "{.spec.template.spec.volumes[*].secret.secretName}", wanted, "deployment/quoth-"+deployment)
	}
}

// rotateSet follows the guide. The Secret then holds another set's key too.
func (s *site) rotateSet(t *testing.T) {
	s.admin(t, "publish", s.path("members.txt"), "--name=members", "--rotate-key", "--no-retire")
	apply(t, kubectl(t, "create", "secret", "generic", "members-oprf", "--from-file", s.path("oprf/keys"), "--dry-run=client", "--output=yaml"))
}

// onlyOwnKeys waits for the pods that rotateSet brings, and looks for each of the Secret's files in one.
func (s *site) onlyOwnKeys(t *testing.T) {
	await(t, "{.status.version} "+readyCondition+".reason}", "2 Serving", "dataset/members")
	awaitRollouts(t)
	s.admin(t, "retire", "members")
	pod := fields(t, "{.items[-1].metadata.name}", "pods", "--selector=quoth.internal/dataset=members", "--sort-by=.metadata.creationTimestamp")[0]
	files, err := os.ReadDir(s.path("oprf/keys"))
	check(t, err)
	versions := s.admin(t, "list", "members", "--json")
	var held []bool
	for _, file := range files {
		// The image has no shell. This command refuses an OPRF key too, but in other words than a missing file.
		_, err := tryKubectl("", "exec", pod, "--container=server", "--", "quoth", "key", "show", filepath.Join("/etc/quoth-oprf", file.Name()))
		expectRefusal(t, err, file.Name())
		isHeld := !strings.Contains(err.Error(), "No such file")
		if held = append(held, isHeld); isHeld != strings.Contains(versions, file.Name()) {
			t.Errorf("of the set's versions %s, the pod says: %v", versions, err)
		}
	}
	if !slices.Contains(held, true) || !slices.Contains(held, false) {
		t.Fatalf("of the Secret's keys, the pod holds %v", held)
	}
}
