// Package publications runs each Publication's Jobs: workers that build the partitions, one that logs the version,
// and one that retires the earlier versions once the new one is served.
package publications

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	kind = "Publication"
	// An idle Publication, and a missing definition, are looked at this many times less often than a run.
	idleFactor = 8
)

// Reconciler keeps all that it knows in a Publication's status, and saves each step before it acts on it.
type Reconciler struct {
	client.Client
	// Uncached reads Publications and their Jobs, since a stale copy could start a step twice.
	Uncached client.Reader
	Settings *settings.Settings
	Log      *logview.View
	Jobs     clijob.Runner
	Events   events.EventRecorder
	// PollInterval is how often a run's pods are looked at.
	PollInterval time.Duration
}

// Register adds the controller once the cluster knows Publications. `helm upgrade` installs no new definition, and the
// other controllers must work without it.
func (r *Reconciler) Register(mgr manager.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for isFirst := true; ; isFirst = false {
			_, err := mgr.GetRESTMapper().RESTMapping(quothv1.GroupVersion.WithKind(kind).GroupKind(), quothv1.GroupVersion.Version)
			if err == nil {
				return r.watch(mgr)
			} else if isFirst {
				mgr.GetLogger().Info("Publications wait for their definition; apply charts/operator/crds", "cause", err.Error())
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(idleFactor * r.PollInterval):
			}
		}
	}))
}

func (r *Reconciler) watch(mgr manager.Manager) error {
	publishers := func(ctx context.Context, dataset client.Object) (requests []reconcile.Request) {
		var all quothv1.PublicationList
		// The cache cannot fail to list once it has started.
		_ = r.List(ctx, &all)
		for _, publication := range all.Items {
			if publication.LogName() == dataset.(*quothv1.Dataset).LogName() {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&publication)})
			}
		}
		return requests
	}
	return builder.ControllerManagedBy(mgr).
		For(&quothv1.Publication{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&batchv1.Job{}).
		Watches(&quothv1.Dataset{}, handler.EnqueueRequestsFromMapFunc(publishers)).
		Complete(r)
}

// Reconcile takes a Publication one step further. A deleted Publication's Jobs are left to the garbage collector.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	publication := &quothv1.Publication{}
	if err := r.Uncached.Get(ctx, request.NamespacedName, publication); err != nil || publication.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before, status := publication.DeepCopy(), &publication.Status
	outcome := r.advance(ctx, publication)
	var readyReason string
	if outcome == nil {
		readyReason = string(status.Run.Phase)
	}
	failure := errors.Join(progress.Report(r.Events, publication, &status.Conditions, outcome, readyReason), r.goLive(ctx, publication))

	again := idleFactor * r.PollInterval
	if next := status.NextRunTime; next != nil {
		again = max(min(again, time.Until(next.Time)), r.PollInterval)
	}
	live := meta.FindStatusCondition(status.Conditions, ConditionLive)
	if isUnderWay(status.Run) || (live != nil && live.Reason == reasonRetiring) || !equality.Semantic.DeepEqual(before.Status, *status) {
		again = r.PollInterval
	}
	return progress.Finish(ctx, r, before, publication, failure, again)
}
