//go:build cluster

package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
)

func (s *site) gateway(t *testing.T) {
	const listing = gatewayURL + "/quoth.v1.Quoth/ListDatasets"
	emptyMessage := "\x00\x00\x00\x00\x00"
	web := s.call(t, http.MethodPost, listing, emptyMessage, "Content-Type", "application/grpc-web+proto", "Quoth-Dataset", "people")
	web.expect(t, http.StatusOK, "people")
	web.expect(t, http.StatusOK, "grpc-status:0")

	for origin, allowed := range map[string]string{"https://app.example": "https://app.example", "https://other.example": ""} {
		preflight := s.call(t, http.MethodOptions, gatewayURL+"/v1/datasets/people/oprf", "", "Origin", origin, "Access-Control-Request-Method", "POST")
		if got := preflight.header.Get("Access-Control-Allow-Origin"); got != allowed {
			t.Errorf("%s is allowed as %q", origin, got)
		}
	}
	for range 8 {
		s.call(t, http.MethodGet, gatewayURL+"/v1/datasets", "", "Quoth-Dataset", "people", "Quoth-Shard", "1").expect(t, http.StatusOK, `"shard":1`)
	}
	s.call(t, http.MethodGet, gatewayURL+"/v1/datasets", "").expect(t, http.StatusBadRequest, "quoth-dataset")
	s.call(t, http.MethodPost, gatewayURL+"/v1/datasets/unknown/oprf", "{}").expect(t, http.StatusServiceUnavailable, "no pod is ready")
	s.call(t, http.MethodPost, gatewayURL+"/v1/datasets/people/shards/0/exchange", strings.Repeat(" ", 43<<20)).expect(t, http.StatusRequestEntityTooLarge, "Payload Too Large")
	s.call(t, http.MethodPut, gatewayURL+"/store/"+strings.Repeat("0", 64)+".shard", "rows").expect(t, http.StatusUnauthorized, "token")
	s.call(t, http.MethodGet, gatewayURL+"/", "").expect(t, http.StatusOK, "<title>")
	if metrics := s.call(t, http.MethodGet, gatewayURL+"/log/metrics", ""); metrics.status != http.StatusNotFound {
		t.Errorf("the log's metrics are public: %d", metrics.status)
	}
}

// One client's calls all reach the replica that has its keys, and it uploads them to one shard alone.
func (s *site) affinity(t *testing.T) {
	const answered = `quoth_exchanges_total{code="Ok"}`
	arguments := []string{"get", "people"}
	for i := range 6 * 64 {
		arguments = append(arguments, fmt.Sprintf("person-%d@example.org", i))
	}
	const missed = `quoth_key_cache_lookups_total{result="miss"}`
	before, missedBefore := s.counts(t, "people", answered), s.counts(t, "people", missed)
	_, err := s.newApp(t, "grpc").try("", arguments...)
	check(t, err)
	if after := s.counts(t, "people", missed); !maps.Equal(after, missedBefore) {
		t.Errorf("pods asked the client for its keys again: %v, from %v", after, missedBefore)
	}
	var busy []int
	for pod, count := range s.counts(t, "people", answered) {
		if count > before[pod] {
			busy = append(busy, count-before[pod])
		}
	}
	if len(busy) != 2 || busy[0] < 6 || busy[0] != busy[1] {
		t.Fatalf("the calls to two shards were spread as %v", busy)
	}
}
