//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"
)

const (
	smallQuota   = 30
	auditorQuota = 35
)

// One item: the generator of ristretto255.
const guess = `{"version":"2","blinded":"4vKuCmq8TnGohKlhxQBRX1jjC2qlgt2NtqZZReCNLXY="}`

func (s *site) guess(t *testing.T, token string) reply {
	// A caller cannot choose its own identity.
	return s.call(t, http.MethodPost, gatewayURL+"/v1/datasets/members/oprf", guess,
		"Authorization", "Bearer "+token, "Quoth-Identity", "app", "Origin", "https://app.example")
}

func (s *site) quota(t *testing.T) {
	ask := func(token string) reply { return s.guess(t, token) }
	s.call(t, http.MethodPost, gatewayURL+"/v1/datasets/members/oprf", guess).expect(t, http.StatusUnauthorized, "Jwt is missing")
	ask(s.token("guesser")+"x").expect(t, http.StatusUnauthorized, "Jwt")
	ask(s.token("")).expect(t, http.StatusUnauthorized, "no identity")
	s.call(t, http.MethodGet, gatewayURL+"/log/checkpoint", "").expect(t, http.StatusOK, "quoth.example.com/log")

	s.call(t, http.MethodGet, s.shardURL(t, "people"), "").expect(t, http.StatusUnauthorized, "the store's token")
	s.admin(t, "diff", "people", s.path("people.csv"))

	const charged = `quoth_quota_checks_total{code="Ok"}`
	for _, caller := range []struct {
		subject string
		limit   int
	}{{"guesser", smallQuota}, {"auditor", auditorQuota}} {
		before := s.counts(t, "members", charged)
		for range caller.limit {
			ask(s.token(caller.subject)).expect(t, http.StatusOK, "evaluated")
		}
		after := s.counts(t, "members", charged)
		for pod := range after {
			if len(after) != 2 || after[pod] == before[pod] {
				t.Fatalf("the guesses did not reach two replicas: %v, then %v", before, after)
			}
		}
		const tries = 8
		refusedBefore := s.refusals(t)
		for range tries {
			refused := ask(s.token(caller.subject))
			refused.expect(t, http.StatusTooManyRequests, fmt.Sprintf("quota of %d items", caller.limit))
			if wait := refused.header.Get("Retry-After"); len(wait) != len("86400") {
				t.Fatalf("it is told to wait %q seconds", wait)
			}
			if resetsAt, _ := strconv.ParseInt(refused.header.Get("Quoth-Quota-Resets-At"), 10, 64); resetsAt < time.Now().Unix() {
				t.Fatalf("the refusal's headers are %v", refused.header)
			}
			expect(t, refused.header.Get("Access-Control-Expose-Headers"), "quoth-quota-resets-at")
		}
		if asked := s.refusals(t) - refusedBefore; asked != tries {
			t.Fatalf("%d calls reached the pods %d times", tries, asked)
		}
	}

	// The gateway has other rules for trying a gRPC call again.
	guesser, refusedBefore := s.newAppAs(t, "grpc", s.token("guesser")), s.refusals(t)
	expectRefusal(t, guesser.intersect(), "quota")
	if asked := s.refusals(t) - refusedBefore; asked != 1 {
		t.Fatalf("one gRPC call reached the pods %d times", asked)
	}
	check(t, s.newApp(t, "grpc").intersect())
}

func (s *site) refusals(t *testing.T) (total int) {
	for _, count := range s.counts(t, "members", `quoth_quota_checks_total{code="ResourceExhausted"}`) {
		total += count
	}
	return total
}

func (s *site) quotaOutlivesPods(t *testing.T) {
	pods := append(fields(t, "{.items[*].metadata.name}", "pods", "--selector=quoth.internal/dataset=members"), "quoth-valkey-0")
	kubectl(t, append([]string{"delete", "pods"}, pods...)...)
	eventually(t, s.newApp(t, "grpc").intersect)
	awaitRollouts(t)
	s.guess(t, s.token("guesser")).expect(t, http.StatusTooManyRequests, fmt.Sprintf("quota of %d items", smallQuota))
}
