// Package datasets turns each Dataset into pods for the shards and ranges of partitions that the log lists.
package datasets

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	pollWhileReady = time.Minute
	workers        = 4
)

// Reconciler keeps each Dataset's objects in step with the log.
type Reconciler struct {
	client.Client
	Settings *settings.Settings
	Log      *logview.View
	Jobs     clijob.Runner
	Events   events.EventRecorder
	// Programs is the folder that holds the image's enclaves.
	Programs string
	// Pods is the client for the query pods' monitoring ports.
	Pods *http.Client
	// PollInterval is how often the pods are asked while a Dataset is not ready. They load a
	// version without any change in Kubernetes, so there is nothing to watch.
	PollInterval time.Duration

	// enclaveDigests maps an enclave's file name to its SHA-256.
	enclaveDigests sync.Map
	// applied maps an object's key to the revision that was last applied.
	applied sync.Map
}

// Register adds the controller to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	everyDataset := func(ctx context.Context, _ struct{}) (requests []reconcile.Request) {
		var datasets quothv1.DatasetList
		// The cache cannot fail to list once it has started.
		_ = r.List(ctx, &datasets)
		for _, dataset := range datasets.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&dataset)})
		}
		return requests
	}
	return builder.ControllerManagedBy(mgr).
		For(&quothv1.Dataset{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Owns(&policyv1.PodDisruptionBudget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&autoscalingv2.HorizontalPodAutoscaler{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Channel(r.Log.Subscribe(), handler.TypedEnqueueRequestsFromMapFunc(everyDataset))).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

// Reconcile updates a Dataset's objects and its status. A deleted Dataset's objects are left to the garbage collector.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	dataset := &quothv1.Dataset{}
	if err := r.Get(ctx, request.NamespacedName, dataset); err != nil || dataset.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	before := dataset.DeepCopy()
	status := &dataset.Status
	failure := progress.Report(r.Events, dataset, &status.Conditions, r.serve(ctx, dataset), "Serving")
	failure = errors.Join(failure, r.applyRetention(ctx, dataset))
	again := r.PollInterval
	if meta.IsStatusConditionTrue(status.Conditions, progress.ConditionReady) && status.ServedVersion == status.Version &&
		!meta.IsStatusConditionFalse(status.Conditions, conditionPruned) {
		again = pollWhileReady
	}
	return progress.Finish(ctx, r, before, dataset, failure, again)
}

// serve makes every check before it changes an object, so an invalid Dataset's running pods are left unchanged.
func (r *Reconciler) serve(ctx context.Context, dataset *quothv1.Dataset) error {
	status := &dataset.Status
	deployments, err := r.countReplicas(ctx, dataset)
	if err != nil {
		return err
	}
	log, err := r.logFor(ctx, dataset)
	if err != nil {
		return err
	}
	replicas, err := r.survey(ctx, dataset)
	if err != nil {
		return err
	}
	plan, err := newPlan(dataset, log, r.Settings, replicas)
	if err != nil {
		return err
	}
	latest := plan.latest
	status.Version, status.Commitment, status.Scheme = latest.Version, latest.Manifest, latest.Scheme
	status.Shards, status.Ranges = latest.Shards, plan.groups[0].Ranges
	if err := r.requireRelease(ctx, log, latest); err != nil {
		return err
	}
	status.ServedVersion = cmp.Or(plan.servedVersion(deployments, replicas), status.ServedVersion)
	return cmp.Or(r.converge(ctx, plan, replicas), plan.requireOwnKey(), requirePodsAdmitted(deployments), plan.require(latest, replicas))
}

// logFor fails unless the log has been read, and this is the Dataset that serves its name there.
func (r *Reconciler) logFor(ctx context.Context, dataset *quothv1.Dataset) (*logview.Snapshot, error) {
	if err := r.requireNoDuplicate(ctx, dataset); err != nil {
		return nil, err
	}
	log, err := r.Log.Latest()
	if log == nil {
		return nil, progress.Waiting("LogUnavailable", "cannot read the log: %v", err)
	}
	return log, nil
}

// The gateway has one route for each name in the log, so only the oldest Dataset with that name is served.
func (r *Reconciler) requireNoDuplicate(ctx context.Context, dataset *quothv1.Dataset) error {
	var all quothv1.DatasetList
	if err := r.List(ctx, &all, client.InNamespace(dataset.Namespace)); err != nil {
		return err
	}
	for _, other := range all.Items {
		if quothv1.IsOlder(&other, dataset) && other.LogName() == dataset.LogName() {
			return progress.Stalled("Duplicate", "the Dataset %s serves %s already", other.Name, dataset.LogName())
		}
	}
	return nil
}
