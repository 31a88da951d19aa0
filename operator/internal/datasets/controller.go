// Package datasets turns each Dataset into pods for the shards that the log lists.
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
	"k8s.io/apimachinery/pkg/api/equality"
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
	outcome := r.deploy(ctx, dataset)
	deployments, err := r.countReplicas(ctx, dataset)
	if outcome = cmp.Or(outcome, err); outcome == nil {
		outcome = r.checkServing(ctx, dataset, deployments)
	}
	failure := progress.Report(r.Events, dataset, &dataset.Status.Conditions, outcome, "Serving")
	failure = errors.Join(failure, r.applyRetention(ctx, dataset))
	if !equality.Semantic.DeepEqual(before.Status, dataset.Status) {
		failure = errors.Join(failure, r.Status().Patch(ctx, dataset, client.MergeFrom(before)))
	}
	switch {
	case failure != nil:
		return reconcile.Result{}, failure
	case !meta.IsStatusConditionTrue(dataset.Status.Conditions, progress.ConditionReady), meta.IsStatusConditionFalse(dataset.Status.Conditions, conditionPruned):
		return reconcile.Result{RequeueAfter: r.PollInterval}, nil
	}
	return reconcile.Result{RequeueAfter: pollWhileReady}, nil
}

// deploy makes every check before it changes an object, so an invalid Dataset's running pods are left unchanged.
func (r *Reconciler) deploy(ctx context.Context, dataset *quothv1.Dataset) error {
	log, err := r.logFor(ctx, dataset)
	if err != nil {
		return err
	}
	plan, err := newPlan(dataset, log, r.Settings)
	if err != nil {
		return err
	}
	status, latest := &dataset.Status, plan.latest
	status.Version, status.Commitment, status.Scheme, status.Shards = latest.Version, latest.Manifest, latest.Scheme, latest.Shards
	if err := r.requireRelease(ctx, log, latest); err != nil {
		return err
	}
	return cmp.Or(r.converge(ctx, dataset, plan.objects()), plan.requireOwnKey())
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
		isEarlier := cmp.Or(other.CreationTimestamp.Compare(dataset.CreationTimestamp.Time), cmp.Compare(other.Name, dataset.Name)) < 0
		if isEarlier && other.LogName() == dataset.LogName() {
			return progress.Stalled("Duplicate", "the Dataset %s serves %s already", other.Name, dataset.LogName())
		}
	}
	return nil
}
