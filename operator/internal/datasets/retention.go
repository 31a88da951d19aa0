package datasets

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

const (
	conditionPruned = "Pruned"
	// A shard that another dataset shared may become free with no change to this one.
	pruneAgainAfter = 24 * time.Hour
)

// applyRetention has a condition of its own, since a Dataset is served whether or not it can be pruned.
func (r *Reconciler) applyRetention(ctx context.Context, dataset *quothv1.Dataset) error {
	status := &dataset.Status
	if dataset.Spec.Retention == nil {
		meta.RemoveStatusCondition(&status.Conditions, conditionPruned)
		status.LastPrune = nil
		return nil
	}
	return progress.ReportCondition(r.Events, dataset, &status.Conditions, conditionPruned, r.prune(ctx, dataset), "Pruned")
}

// prune only decides when to run `quoth prune`. The command reads the log for itself.
func (r *Reconciler) prune(ctx context.Context, dataset *quothv1.Dataset) error {
	log, err := r.logFor(ctx, dataset)
	if err != nil {
		return err
	}
	name, keep, last := dataset.LogName(), dataset.Spec.Retention.Keep, dataset.Status.LastPrune
	if log.Listing("dataset/"+name) == nil {
		return progress.Waiting("NotPublished", "the log does not list %s", name)
	}
	prune := quothv1.Prune{Keep: keep, OldestLiveVersion: oldestLiveVersion(log, name)}
	trigger := fmt.Sprint(dataset.UID, prune.OldestLiveVersion)
	if last != nil {
		if last.Keep == prune.Keep && last.OldestLiveVersion == prune.OldestLiveVersion && time.Since(last.Time.Time) < pruneAgainAfter {
			return nil
		}
		trigger += fmt.Sprint(last.Time.Unix())
	}
	report, err := r.Jobs.Run(ctx, clijob.CliJob{
		Activity: "Prune", Trigger: trigger, Prunes: true,
		Arguments: []string{"prune", name, fmt.Sprint("--keep=", keep), "--report", clijob.ReportFile},
	})
	if err == nil {
		prune.Time, prune.Report = metav1.Now(), report
		dataset.Status.LastPrune = &prune
	}
	return err
}

// oldestLiveVersion changes whenever a version retires or is revoked. It is zero if none is live.
func oldestLiveVersion(log *logview.Snapshot, name string) (oldest int64) {
	for _, version := range log.Versions {
		if version.Name == name {
			oldest = version.Version
		}
	}
	return oldest
}
