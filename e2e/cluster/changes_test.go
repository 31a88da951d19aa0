//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// underLoad makes a change while three clients keep sending queries, and requires every answer to be right.
func (s *site) underLoad(change func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		defer keepAsking("lookups over gRPC", s.newApp(t, "grpc").lookUp)(t)
		defer keepAsking("lookups over REST", s.newApp(t, "rest").lookUp)(t)
		defer keepAsking("intersections over gRPC", s.newApp(t, "grpc").intersect)(t)
		change(t)
	}
}

// keepAsking asks again and again. What it returns stops that, and fails a test if any answer was wrong or missing.
func keepAsking(name string, ask func() error) func(*testing.T) {
	ctx, stop := context.WithTimeout(context.Background(), 3*waitTimeout)
	var client sync.WaitGroup
	var count int
	var slowest time.Duration
	var failures error
	client.Go(func() {
		for ; ctx.Err() == nil || count < 3; count++ {
			started := time.Now()
			if err := ask(); err != nil {
				failures = errors.Join(failures, fmt.Errorf("at %s: %w", started.Format(time.TimeOnly), err))
			}
			slowest = max(slowest, time.Since(started))
			// The pause leaves some CPU for the cluster.
			time.Sleep(300 * time.Millisecond)
		}
	})
	return func(t *testing.T) {
		stop()
		client.Wait()
		if t.Logf("%d %s, the slowest in %.1f s", count, name, slowest.Seconds()); failures != nil {
			t.Error(failures)
		}
	}
}

func queryPods(t *testing.T) []string {
	return fields(t, "{.items[*].metadata.name}", "pods", "--selector=quoth.internal/dataset in (people,members)")
}

// The CRDs' own rules are tested in operator/internal/controllers.
func (s *site) badDatasets(t *testing.T) {
	before := queryPods(t)
	apply(t, dataset("twin", "dataset: people"))
	expect(t, awaitReason(t, "dataset/twin", "Duplicate"), "the Dataset people serves")
	apply(t, dataset("members", ""))
	expect(t, awaitReason(t, "dataset/members", "NoOPRFKey"), "spec.oprfKeySecret")
	apply(t, dataset("members", "oprfKeySecret: members-oprf, nodeSelector: {'not a label': x}"))
	expect(t, awaitReason(t, "dataset/members", "Invalid"), "not a label")
	apply(t, dataset("members", "oprfKeySecret: members-oprf"))

	s.admin(t, "publish", s.path("members.txt"), "--name=Other_Set", "--mode=set", "--batch=16")
	apply(t, dataset("other", "dataset: Other_Set, oprfKeySecret: members-oprf, autoscaling: {minReplicas: 1, maxReplicas: 3}"))
	expect(t, awaitReason(t, "dataset/other", "LoadFailed"), "cannot read the OPRF key")
	await(t, "{.spec.maxReplicas} {.spec.scaleTargetRef.name}", "3 quoth-other-0", "horizontalpodautoscaler/quoth-other-0")

	kubectl(t, "delete", "dataset/twin", "dataset/other")
	awaitReason(t, "dataset/members", "Serving")
	if after := queryPods(t); !slices.Equal(before, after) {
		t.Fatalf("the pods were %v, and are %v", before, after)
	}
}

// The new version has one shard more, whose pods do not exist when clients first ask for it.
func (s *site) update(t *testing.T) {
	s.rotateSet(t)
	s.retiredShard = s.shardURL(t, "people")
	s.publishPeople(t, 2, "--shards=3", "--overlap=60")
	expect(t, s.admin(t, "get", "people", askedKey), "of edition ")
	await(t, "{.status.version} {.status.shards} {.status.readyReplicas}", "2 3 6", "dataset/people")
	s.onlyOwnKeys(t)
}

// The steps since the update have used up most of its overlap.
func (s *site) oldVersionRetires(t *testing.T) {
	eventually(t, func() error {
		if live := s.admin(t, "list", "people", "--live", "--json"); strings.Count(live, "\n") != 1 {
			return fmt.Errorf("the old version is still live: %s", live)
		}
		return nil
	})
	expect(t, s.admin(t, "get", "people", askedKey), "of edition 2")
	setRetention(t, `{"keep":0}`)
}

func (s *site) deletePods(t *testing.T) {
	first := func(selector string) string {
		return fields(t, "{.items[0].metadata.name}", "pods", "--selector="+selector)[0]
	}
	kubectl(t, "delete", "pod", first("quoth.internal/dataset=people"), first("app.kubernetes.io/component=gateway"))
	// This pod gets no time to drain.
	kubectl(t, "delete", "pod", first("quoth.internal/dataset=members"), "--force", "--grace-period=0")
	awaitRollouts(t)
}

// A new image replaces every pod of Quoth's own and the enclave for sets, and a new issuer the gateway's pods.
func (s *site) upgrade(t *testing.T) {
	before := fields(t, "{.items[*].metadata.name}", "pods", "--selector=app.kubernetes.io/component notin (valkey,cli-job,build-job,log-job)")
	_, err := try("", "helm", "upgrade", "quoth", ".", "--namespace=quoth", "--reset-then-reuse-values", "--set=global.image.tag=not/a/tag")
	expectRefusal(t, err, "/global/image/tag")

	repeated := fields(t, "{.data.witnesses}", "configmap/quoth-witnesses")[0]
	_, err = try("", "helm", "upgrade", "quoth", ".", "--namespace=quoth", "--reset-then-reuse-values", "--set=log.witnesses={"+repeated+"}")
	expectRefusal(t, err, "repeats a witness")

	kubectl(t, "create", "secret", "generic", "test-token", "--from-file", s.path("token"))
	values, _ := json.Marshal(map[string]any{
		"global": map[string]any{
			"image": map[string]any{"tag": "next"},
			"quota": map[string]any{"items": smallQuota, "identities": map[string]int{"auditor": auditorQuota, "app": 100_000}},
		},
		"gateway": map[string]any{"jwt": map[string]any{"issuer": issuer, "audiences": []string{"quoth"}, "jwks": s.keySet()}},
		"test":    map[string]any{"tokenSecret": "test-token"},
	})
	kubectl(t, "apply", "--server-side", "--force-conflicts", "--filename=charts/operator/crds")
	helm(t, "upgrade", "quoth", ".", "--reset-then-reuse-values", "--values", write(t, s.path("next.json"), string(values)), "--wait", "--timeout=6m")
	eventually(t, func() error {
		for _, pod := range fields(t, "{.items[*].metadata.name}", "pods") {
			if slices.Contains(before, pod) {
				return fmt.Errorf("%s is from before the upgrade", pod)
			}
		}
		return nil
	})
	awaitRollouts(t)
	for _, node := range []string{"node2", "node3"} {
		awaitReason(t, "attestednode/"+node, "Attested")
	}
	s.admin(t, "revoke", "enclave", "bin/quoth-psi-enclave")
	check(t, s.newApp(t, "grpc").intersect())
}

// awaitRollouts leaves out the Publication's dataset, whose Deployments come and go meanwhile.
func awaitRollouts(t *testing.T) {
	kubectl(t, "rollout", "status", "deployments", "--selector=quoth.internal/dataset!=accounts", "--timeout="+waitTimeout.String())
}
