//go:build cluster

// Package cluster tests the chart as a platform team would use it. `make test-cluster` runs it from
// the repository's root, beside the cluster of lab/with-cluster.sh.
package cluster

import (
	"fmt"
	"testing"
)

// The description is long, so it comes last. A failed step's own message then stands next to the results.
func TestMain(m *testing.M) {
	if m.Run() != 0 {
		describeCluster()
	}
}

// Each step builds on those before it.
func TestCluster(t *testing.T) {
	s := &site{dir: inLab("admin/.quoth"), node2: &machine{name: "node2"}, node3: &machine{name: "node3"}}
	kubectl(t, "label", "node/node1", "pool=control")
	// These two need a TPM before they boot.
	s.node2.powerOff(t)
	s.node3.powerOff(t)
	kubectl(t, "delete", "node/node2", "node/node3")
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"an upgrade from release 0.1.0", s.upgradeReleased},
		{"install by the guide", s.install},
		{"a node joins the pool", s.join},
		{"publish", s.publish},
		// The Publication's steps mostly wait, so others run between them.
		{"a Publication starts, and loses a worker", s.startPublication},
		{"verified answers through the gateway", s.answers},
		{"an app with the proxy beside it", s.proxy},
		{"a webhook has changed the pods", webhookChangedThePods},
		{"NetworkPolicies", networkPolicies},
		{"a circuit", s.circuit},
		{"the gateway's own rules", s.gateway},
		{"who can read shards", s.shards},
		{"each pod's Secrets", secretsOfPods},
		{"affinity", s.affinity},
		{"no other pod gets the TPM", s.tpmGuard},
		{"two ranges serve the Publication from two nodes", s.publicationIsServed},
		{"bad Datasets under load", s.underLoad(s.badDatasets)},
		{"a dataset update and a new OPRF key under load", s.underLoad(s.update)},
		{"a deleted pod under load", s.underLoad(s.deletePods)},
		{"a scheduled update and other ranges fail no lookup", s.publicationIsUpdated},
		{"an upgrade under load", s.underLoad(s.upgrade)},
		{"a new key for the cluster under load", s.underLoad(s.rotateKey)},
		{"the update's old version retires under load", s.underLoad(s.oldVersionRetires)},
		{"tokens, and a quota across replicas", s.quota},
		{"the quota outlives every pod", s.quotaOutlivesPods},
		{"one token may ask a dataset, and another may not", s.access},
		{"a retention has pruned the old version", s.pruned},
		{"helm test", s.helmTest},
		{"Prometheus", s.monitoring},
		{"a node reboots after a power cut", s.reboot},
		{"a boot that nobody listed", s.newKernel},
		{"a node changes as it runs, and leaves the pool", s.changeAndLeave},
		{"a second release, in the dev profile", s.trial},
		{"uninstall", s.uninstall},
		// The emulated machine boots during the next step, which mostly waits.
		{"a sealed node starts to boot", s.bootSealedNode},
		{"the log is restored from a stale backup", s.restoreLog},
		{"a sealed node", s.sealedNode},
		{"dynamic launch", s.dynamicLaunch},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func describeCluster() {
	for _, arguments := range [][]string{
		{"get", "pods,jobs,quoth", "--all-namespaces", "--output=wide"},
		{"get", "quoth", "--output=jsonpath={range .items[*]}{.metadata.name} {.status.conditions[0].message}{'\\n'}{end}"},
		{"get", "events", "--all-namespaces", "--field-selector=type=Warning"},
		{"logs", "--selector=app.kubernetes.io/name=quoth", "--all-containers", "--prefix", "--ignore-errors", "--tail=8"},
		{"logs", "--selector=app.kubernetes.io/name=quoth", "--all-containers", "--prefix", "--ignore-errors", "--tail=8", "--namespace=quoth-node"},
	} {
		output, _ := tryKubectl("", arguments...)
		fmt.Println(output)
	}
}
