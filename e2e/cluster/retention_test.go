//go:build cluster

package cluster

import (
	"net/http"
	"strings"
	"testing"
)

// setRetention does not wait, so that the Job runs during the steps that follow.
func setRetention(t *testing.T, retention string) {
	patchSpec(t, "dataset/people", `{"retention":`+retention+`}`)
}

// pruned follows oldVersionRetires, which sets the retention.
func (s *site) pruned(t *testing.T) {
	await(t, `{.status.lastPrune.oldestLiveVersion} {.status.conditions[?(@.type=="Pruned")].status}`, "2 True", "dataset/people")
	setRetention(t, "null")
	writer := []string{"Authorization", "Bearer " + strings.TrimSpace(read(t, s.path("keys/store.token")))}
	s.call(t, http.MethodGet, s.shardURL(t, "people"), "", writer...).expect(t, http.StatusOK, "quoth/v1/shard")
	s.call(t, http.MethodGet, s.retiredShard, "", writer...).expect(t, http.StatusNotFound, "")

	// A publisher prunes through the gateway. No Dataset serves this one any more.
	shard := s.shardURL(t, "scoring")
	s.call(t, http.MethodDelete, shard, "").expect(t, http.StatusUnauthorized, "token")
	s.admin(t, "publish", "examples/circuits/affine.circuit", "--name=scoring", "--overlap=0", "--change-settings")
	expect(t, s.admin(t, "prune", "scoring", "--orphans"), "scoring version 1: deleted 1 shard")
	s.call(t, http.MethodGet, shard, "", writer...).expect(t, http.StatusNotFound, "")
}
