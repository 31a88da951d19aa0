//go:build cluster

// Package cluster tests the chart as a platform team would use it. `make test-cluster` runs it from
// the repository's root, beside the cluster of lab/with-cluster.sh.
package cluster

import (
	"os"
	"path/filepath"
	"testing"
)

// Each step builds on those before it.
func TestCluster(t *testing.T) {
	s := &site{dir: filepath.Join(os.Getenv("LAB"), "admin")}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"bad values fail at install", badValues},
		{"install", s.install},
		{"publish", s.publish},
		{"verified answers through the gateway", s.answers},
		{"a circuit", s.circuit},
		{"the gateway's own rules", s.gateway},
		{"who can read shards", s.shards},
		{"each pod's Secrets", secretsOfPods},
		{"affinity", s.affinity},
		{"no other pod gets the TPM", s.tpmGuard},
		{"bad Datasets under load", s.underLoad(s.badDatasets)},
		{"a dataset update and a new OPRF key under load", s.underLoad(s.update)},
		{"a deleted pod under load", s.underLoad(s.deletePods)},
		{"an upgrade under load", s.underLoad(s.upgrade)},
		{"a new key for the cluster under load", s.underLoad(s.rotateKey)},
		{"the update's old version retires under load", s.underLoad(s.oldVersionRetires)},
		{"tokens, and a quota across replicas", s.quota},
		{"the quota outlives every pod", s.quotaOutlivesPods},
		{"helm test", s.helmTest},
		{"a planned change of boot", s.plannedBoot},
		{"a node fails", s.failNode},
		{"Prometheus", s.monitoring},
		{"the node comes back", s.restoreNode},
		{"a wrong platform revokes no node", s.wrongPlatform},
		{"uninstall", s.uninstall},
		// The emulated machine boots during the next step, which mostly waits.
		{"a sealed node starts to boot", s.bootSealedNode},
		{"the log is restored from a stale backup", s.restoreLog},
		{"a sealed node", s.sealedNode},
		{"dynamic launch", s.dynamicLaunch},
	} {
		if !t.Run(step.name, step.run) {
			describeCluster(t)
			return
		}
	}
}

func describeCluster(t *testing.T) {
	for _, arguments := range [][]string{
		{"get", "pods,jobs,datasets,attestednodes", "--all-namespaces", "--output=wide"},
		{"get", "datasets,attestednodes", "--output=jsonpath={range .items[*]}{.metadata.name} {.status.conditions[0].message}{'\\n'}{end}"},
		{"get", "events", "--all-namespaces", "--field-selector=type=Warning"},
		{"logs", "--selector=app.kubernetes.io/name=quoth", "--all-containers", "--prefix", "--ignore-errors", "--tail=8"},
		{"logs", "--selector=app.kubernetes.io/name=quoth", "--all-containers", "--prefix", "--ignore-errors", "--tail=8", "--namespace=quoth-node"},
	} {
		output, _ := tryKubectl("", arguments...)
		t.Log(output)
	}
}
