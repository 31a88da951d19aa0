package publications

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

const (
	// ConditionLive is true once the Publication's version has taken over from the earlier ones.
	ConditionLive = "Live"

	reasonLoading  = "Loading"
	reasonRetiring = "Retiring"
)

// goLive has a condition of its own, since a version that never loads must not hold up the run that would mend it.
func (r *Reconciler) goLive(ctx context.Context, publication *quothv1.Publication) error {
	if publication.Status.Version == 0 {
		return nil
	}
	return progress.ReportCondition(r.Events, publication, &publication.Status.Conditions, ConditionLive, r.takeOver(ctx, publication), "Served")
}

func (r *Reconciler) takeOver(ctx context.Context, publication *quothv1.Publication) error {
	status := &publication.Status
	dataset, err := r.datasetOf(ctx, publication)
	if err != nil {
		return err
	} else if dataset == nil {
		return progress.Waiting("NoDataset", "no Dataset serves %s, so any earlier versions stay live", publication.LogName())
	}
	// The version that is served may be an earlier run's.
	if served := min(dataset.Status.ServedVersion, status.Version); served > status.RetiredBefore {
		if err := r.retire(ctx, publication, served); err != nil {
			return err
		}
		status.RetiredBefore = served
	}
	if status.RetiredBefore >= status.Version {
		return nil
	}
	if trouble := meta.FindStatusCondition(dataset.Status.Conditions, progress.ConditionStalled); trouble != nil {
		return progress.Stalled("NotServed", "the Dataset %s does not serve version %d, so any earlier ones stay live: %s", dataset.Name, status.Version, trouble.Message)
	}
	return progress.Waiting(reasonLoading, "some pod of the Dataset %s has yet to load version %d", dataset.Name, status.Version)
}

// awaitsLoad holds a scheduled run back, since no version would go live if runs came faster than loads.
// The last run must have ended.
func awaitsLoad(publication *quothv1.Publication, now time.Time) bool {
	live := meta.FindStatusCondition(publication.Status.Conditions, ConditionLive)
	limit := publication.Status.Run.EndTime.Add(time.Duration(publication.Spec.TimeoutSeconds) * time.Second)
	return live != nil && live.Reason == reasonLoading && now.Before(limit)
}

// datasetOf is nil if no Dataset has the name. If several have, only the oldest is served.
func (r *Reconciler) datasetOf(ctx context.Context, publication *quothv1.Publication) (oldest *quothv1.Dataset, err error) {
	var all quothv1.DatasetList
	err = r.List(ctx, &all, client.InNamespace(publication.Namespace))
	for _, dataset := range all.Items {
		if dataset.LogName() == publication.LogName() && (oldest == nil || quothv1.IsOlder(&dataset, oldest)) {
			oldest = &dataset
		}
	}
	return oldest, err
}

// retire returns nil once the log has a retirement of the versions below this one, or none of them is live.
func (r *Reconciler) retire(ctx context.Context, publication *quothv1.Publication, version int64) error {
	log, err := r.Log.Latest()
	if err != nil {
		return progress.Waiting("LogUnavailable", "cannot read the log: %v", err)
	}
	if !slices.ContainsFunc(log.Versions, func(v logview.Version) bool { return v.Name == publication.LogName() && v.Version < version }) {
		return nil
	}
	state, err := r.observe(ctx, r.retirementJob(publication, version))
	if _, hasReported := state.reports[0]; err != nil || hasReported || state.isLost {
		return err
	} else if state.failure != "" {
		return progress.Stalled("RetirementFailed", "%s", state.failure)
	}
	return cmp.Or(state.problem, progress.Waiting(reasonRetiring, "every pod serves version %d, and the earlier ones are being retired", version))
}
