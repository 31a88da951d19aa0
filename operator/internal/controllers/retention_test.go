//go:build envtest

package controllers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
)

const expiringName = "expiring"

func (c *cluster) aRetentionPrunesRetiredVersions(t *testing.T) {
	expiring := c.serve(t, expiringName, "")
	c.publish(t, expiringName, "--overlap=0")
	c.publish(t, expiringName, "--overlap=0")
	c.publish(t, expiringName, "--overlap=600")
	await(t, c, expiringName, func(d *quothv1.Dataset) bool { return d.Status.Version == 4 })
	expectEqual(t, "the Jobs of a Dataset with no retention", len(c.jobs(t, "prune "+expiringName)), 0)
	expectEqual(t, "the stored versions", c.storedVersions(t), "[1 2 3 4]")

	c.patch(t, expiring, "retention: {keep: 1}")
	expect(t, c.awaitPrune(t, 1, 3).Report, "expiring version 1: deleted 1 shard")
	expectEqual(t, "the stored versions", c.storedVersions(t), "[2 3 4]")
	c.awaitEvent(t, expiring, corev1.EventTypeNormal, "Pruned")
	pod := c.jobs(t, "prune "+expiringName)[0].Spec.Template.Spec
	expectEqual(t, "the Job's account", pod.ServiceAccountName, "quoth-prune-job")
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			t.Fatalf("the Job mounts %s", volume.Secret.SecretName)
		}
	}

	// The status remembers the prune, so it does not run again once its Job has expired.
	c.expireJobs(t, "prune "+expiringName)
	c.patch(t, expiring, "replicas: 3")
	await(t, c, expiringName, func(d *quothv1.Dataset) bool { return d.Status.Replicas == 3 })
	expectEqual(t, "the Jobs", len(c.jobs(t, "prune "+expiringName)), 0)
	// A day later, it does.
	aged := get[quothv1.Dataset](t, c, expiringName)
	aged.Status.LastPrune.Time.Time = time.Now().Add(-25 * time.Hour)
	check(t, c.Status().Update(t.Context(), aged))
	await(t, c, expiringName, func(d *quothv1.Dataset) bool { return !strings.Contains(d.Status.LastPrune.Report, "deleted") })

	c.publish(t, expiringName, "--overlap=0")
	c.awaitPrune(t, 1, 5)
	expectEqual(t, "the stored versions", c.storedVersions(t), "[4 5]")

	// A failure is reported, and does not stall the Dataset. The obstacle looks like a shard that was set aside, but is a folder.
	obstacle := c.shardFiles(t, expiringName)[3] + ".0123456789abcdef.pruning"
	check(t, os.Mkdir(obstacle, 0o700))
	c.patch(t, expiring, "retention: {keep: 0}")
	c.awaitEvent(t, expiring, corev1.EventTypeWarning, "PruneFailed")
	failed := await(t, c, expiringName, func(d *quothv1.Dataset) bool {
		return meta.FindStatusCondition(d.Status.Conditions, "Pruned").Reason == "PruneFailed"
	})
	expectEqual(t, "Stalled", meta.IsStatusConditionTrue(failed.Status.Conditions, progress.ConditionStalled), false)
	check(t, os.Remove(obstacle))
	c.expireJobs(t, "prune "+expiringName)
	c.awaitPrune(t, 0, 5)
	expectEqual(t, "the stored versions", c.storedVersions(t), "[5]")

	c.quoth(t, "revoke", "dataset", expiringName)
	c.awaitPrune(t, 0, 0)
	expectEqual(t, "the stored versions", c.storedVersions(t), "[]")

	c.patch(t, expiring, "retention: null")
	await(t, c, expiringName, func(d *quothv1.Dataset) bool {
		return d.Status.LastPrune == nil && meta.FindStatusCondition(d.Status.Conditions, "Pruned") == nil
	})
}

func (c *cluster) awaitPrune(t *testing.T, keep int32, oldestLive int64) *quothv1.Prune {
	t.Helper()
	return await(t, c, expiringName, func(d *quothv1.Dataset) bool {
		last := d.Status.LastPrune
		return last != nil && last.Keep == keep && last.OldestLiveVersion == oldestLive && meta.IsStatusConditionTrue(d.Status.Conditions, "Pruned")
	}).Status.LastPrune
}

// shardFiles gives the path of each version's first shard, oldest first.
func (c *cluster) shardFiles(t *testing.T, name string) (files []string) {
	for line := range strings.Lines(c.quoth(t, "log", "show", "dataset/"+name, "--json")) {
		var entry struct {
			Body struct{ Shards []struct{ Root string } }
		}
		if check(t, json.Unmarshal([]byte(line), &entry)); entry.Body.Shards != nil {
			files = append(files, filepath.Join(c.dir, "store", entry.Body.Shards[0].Root+".shard"))
		}
	}
	return files
}

func (c *cluster) storedVersions(t *testing.T) string {
	var versions []int
	for i, file := range c.shardFiles(t, expiringName) {
		if _, err := os.Stat(file); err == nil {
			versions = append(versions, i+1)
		}
	}
	return fmt.Sprint(versions)
}
