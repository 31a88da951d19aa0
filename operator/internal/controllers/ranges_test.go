//go:build envtest

package controllers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

func (c *cluster) oldPodsStayUntilOtherRangesServe(t *testing.T) {
	const name = "ranged"
	owns := func(shares ...string) {
		t.Helper()
		var objects []string
		for _, kind := range []string{"Deployment/", "PodDisruptionBudget/", "Service/"} {
			objects = append(objects, kind+strings.Join(shares, " "+kind))
		}
		c.awaitObjects(t, get[quothv1.Dataset](t, c, name), strings.Join(objects, " "))
	}
	// A version with no partitions is served whole.
	ranged, node := c.serve(t, name, "replicas: 1, ranges: 2"), c.startMachine(t)
	c.startPod(t, node, "quoth-ranged-0")
	c.awaitServed(t, name, 1)
	whole := get[appsv1.Deployment](t, c, "quoth-ranged-0")

	c.publish(t, name, "--partitions=4", "--change-settings", "--no-retire")
	owns("0", "0-0of2", "0-1of2")
	expect(t, server(get[appsv1.Deployment](t, c, "quoth-ranged-0-1of2")), "--range=1/2")
	c.startPod(t, node, "quoth-ranged-0-0of2")
	half := await(t, c, name, func(d *quothv1.Dataset) bool {
		return strings.Contains(message(d.Status.Conditions), "range 1/2 of shard 0 has no pod with version 2")
	})
	expectEqual(t, "the ranges and the served version", fmt.Sprint(half.Status.Ranges, half.Status.ServedVersion), "2 1")
	expectEqual(t, "the old Deployment's generation", get[appsv1.Deployment](t, c, whole.Name).Generation, whole.Generation)
	owns("0", "0-0of2", "0-1of2")
	c.startPod(t, node, "quoth-ranged-0-1of2")
	owns("0-0of2", "0-1of2")
	c.collectPods(t, name, "0")
	c.awaitServed(t, name, 2)

	// Each old range goes as soon as its own successors serve, so a cluster needs no room for two of everything.
	c.patch(t, ranged, "ranges: 4")
	c.startPod(t, node, "quoth-ranged-0-2of4")
	c.startPod(t, node, "quoth-ranged-0-3of4")
	owns("0-0of2", "0-0of4", "0-1of4", "0-2of4", "0-3of4")
}

// A pod that is ready with one version does not take over from one that has the only version which is complete.
func (c *cluster) aRangeThatCannotLoadKeepsTheOldPods(t *testing.T) {
	const name = "broken"
	c.publish(t, name, "--partitions=2")
	c.create(t, dataset(name, "replicas: 1"))
	node := c.startMachine(t)
	c.startPod(t, node, "quoth-broken-0")
	c.awaitServed(t, name, 1)

	check(t, os.Remove(c.shardFiles(t, name)[0]))
	broken := get[quothv1.Dataset](t, c, name)
	c.patch(t, broken, "ranges: 2")
	c.startPod(t, node, "quoth-broken-0-0of2")
	c.startPod(t, node, "quoth-broken-0-1of2")
	await(t, c, name, func(d *quothv1.Dataset) bool {
		return d.Status.ReadyReplicas == 3 && isIn(d, d.Status.Conditions, stalled, "LoadFailed")
	})
	expect(t, c.objects(t, broken), "Deployment/0 ")
}

func (c *cluster) awaitServed(t *testing.T, name string, version int64) {
	t.Helper()
	await(t, c, name, func(d *quothv1.Dataset) bool { return d.Status.ServedVersion == version })
}

// collectPods does what the garbage collector does once their Deployment is gone.
func (c *cluster) collectPods(t *testing.T, name, share string) {
	check(t, c.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(namespace), client.MatchingLabels{quothv1.DatasetLabel: name, quothv1.ShardLabel: share}))
}
