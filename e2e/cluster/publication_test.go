//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	accounts      = "publication/accounts"
	accountPods   = "--selector=quoth.internal/dataset=accounts"
	liveCondition = `{.status.conditions[?(@.type=="Live")].reason}`
)

func patchSpec(t *testing.T, object, spec string) {
	kubectl(t, "patch", object, "--type=merge", `--patch={"spec":`+spec+`}`)
}

// startPublication follows the guide, and kills a worker that is reading the source.
func (s *site) startPublication(t *testing.T) {
	folder := filepath.Dir(s.dir)
	s.bucket.putAccounts(t, 1)
	s.bucket.gate.Lock()
	defer s.bucket.gate.Unlock()
	write(t, folder+"/bucket.env", bucketKeys+"AWS_ENDPOINT=http://"+bucketAddress+"\n")
	followGuide(t, folder, "publications.md", "A first Publication",
		`"0 3 * * *"`, "\"@every 30s\"\n  overlapSeconds: 5\n  scratch: 100Mi",
		"kind: Dataset\n", "kind: Dataset\nspec: {cpu: 10m, ranges: 2}\n")
	eventually(t, func() error {
		if requests := s.bucket.requests.Load(); requests < 2 {
			return fmt.Errorf("%d workers have asked for the source", requests)
		}
		return nil
	})
	kubectl(t, "delete", "pods", "--selector=quoth.internal/publication=accounts,batch.kubernetes.io/job-completion-index=1", "--force", "--grace-period=0")
}

// publicationIsServed leaves a client asking, and gives the schedule a new source to find.
func (s *site) publicationIsServed(t *testing.T) {
	await(t, "{.status.version} "+liveCondition, "1 Served", accounts)
	expect(t, kubectl(t, "get", "events", "--field-selector=involvedObject.kind=Publication"), "WorkerFailed")
	await(t, "{.status.ranges} {.status.readyReplicas}", "2 4", "dataset/accounts")
	if nodes := fields(t, "{.items[*].spec.nodeName}", "pods", accountPods); !slices.Contains(nodes, "node2") || !slices.Contains(nodes, "node3") {
		t.Fatalf("the pods run on %v", nodes)
	}
	s.expectRanges(t, map[string]int{"0000": 0, "7FFF": 0, "8000": 8, "f000": 8})
	s.call(t, http.MethodPost, gatewayURL+"/v1/datasets/accounts/partition", `{"version":1,"partition":15}`, "Quoth-Partition", "f000").expect(t, http.StatusOK, "proof")
	s.call(t, http.MethodPost, gatewayURL+"/v1/datasets/accounts/partition", "{}", "Quoth-Partition", "f").expect(t, http.StatusBadRequest, "four hex digits")

	roots := regexp.MustCompile(`"partitions":\{[^}]*"root":"(\w+)"`).FindStringSubmatch(s.admin(t, "log", "show", "dataset/accounts", "--json"))
	list := s.call(t, http.MethodGet, gatewayURL+"/store/"+roots[1]+".shard", "")
	list.expect(t, http.StatusOK, `"shards"`)
	for _, root := range regexp.MustCompile(`"root":"(\w+)"`).FindAllStringSubmatch(list.body, -1) {
		s.call(t, http.MethodGet, gatewayURL+"/store/"+root[1]+".shard", "").expect(t, http.StatusOK, "quoth/v1/shard")
	}

	// The steps that follow must not remove the clients' folders.
	var apps []app
	for _, protocol := range []string{"grpc", "rest"} {
		folder := inLab("accounts-" + protocol)
		run(t, "cp", "--recursive", filepath.Dir(string(s.newApp(t, protocol))), folder)
		apps = append(apps, app(folder+"/client.toml"))
	}
	var asked int
	s.stopAccountLookups = keepAsking("lookups in partitions", func() error {
		asked++
		return apps[asked%len(apps)].lookUpAccount(asked, "")
	})
	s.bucket.putAccounts(t, 2)
	patchSpec(t, "dataset/accounts", `{"ranges":4,"replicas":1}`)
}

func (s *site) publicationIsUpdated(t *testing.T) {
	defer s.stopAccountLookups(t)
	await(t, "{.status.version} "+liveCondition+" {.status.run.scheduled}", "2 Served true", accounts)
	patchSpec(t, accounts, `{"suspend":true}`)
	s.bucket.stop()
	await(t, "{.items[*].metadata.name}", "quoth-accounts-0-0of4 quoth-accounts-0-1of4 quoth-accounts-0-2of4 quoth-accounts-0-3of4", "deployments", accountPods)
	eventually(t, func() error {
		if live := s.admin(t, "list", "accounts", "--live", "--json"); strings.Count(live, "\n") != 1 {
			return fmt.Errorf("the old version is still live: %s", live)
		}
		return nil
	})
	s.expectRanges(t, map[string]int{"3000": 0, "4000": 4, "b000": 8, "c000": 12})
	check(t, s.newApp(t, "grpc").lookUpAccount(77, "2"))
	expect(t, s.admin(t, "log", "show", "dataset/accounts", "--last=1"), "version 2 ")
	// The upgrade would only have more pods to replace.
	kubectl(t, "delete", "dataset/accounts")
}

// expectRanges takes the first partition of the pods that each prefix should reach.
func (s *site) expectRanges(t *testing.T, firsts map[string]int) {
	for prefix, first := range firsts {
		// The gateway learns of pods a moment after Kubernetes does.
		eventually(t, func() error {
			for range 6 {
				listed := s.call(t, http.MethodGet, gatewayURL+"/v1/datasets", "", "Quoth-Dataset", "accounts", "Quoth-Partition", prefix).body
				var found int
				_, rest, _ := strings.Cut(listed, `"firstPartition":`)
				if _, _ = fmt.Sscanf(rest, "%d", &found); found != first || !strings.Contains(listed, "STATE_READY") {
					return fmt.Errorf("the prefix %s reaches %s", prefix, listed)
				}
			}
			return nil
		})
	}
}

func (a app) lookUpAccount(number int, edition string) error {
	number %= 2000
	output, err := a.try("", "get", "accounts", fmt.Sprintf("person-%d@example.org", number), "--max-revealed-bits=4")
	if err == nil && !strings.Contains(output, fmt.Sprintf("town %d of edition %s", number, edition)) {
		return fmt.Errorf("the lookup gave %q", output)
	}
	return err
}
