// Package nodes decides which nodes may answer queries: those that the log lists and Keylime passes.
package nodes

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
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
	"quoth.invalid/quoth/operator/internal/cloud"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const workers = 8

// Reconciler keeps each node in step with the log and Keylime.
type Reconciler struct {
	client.Client
	Settings *settings.Settings
	Log      *logview.View
	Keylime  *keylime.Client
	Clouds   *cloud.Client
	Jobs     clijob.Runner
	Events   events.EventRecorder
	// PollInterval is how often Keylime is asked about each node, since it does not announce its verdicts.
	PollInterval time.Duration
}

// Register adds the controller to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	agentsNode := func(_ context.Context, pod client.Object) []reconcile.Request {
		name := pod.(*corev1.Pod).Spec.NodeName
		if pod.GetNamespace() != r.Settings.NodeNamespace || name == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: name}}}
	}
	// This finds the nodes that left while no operator ran.
	enrolled := func(context.Context, struct{}) (requests []reconcile.Request) {
		log, _ := r.Log.Latest()
		for _, enrolment := range log.Where("node/") {
			if isOurs(enrolment) {
				requests = append(requests, reconcile.Request{NamespacedName: types.NamespacedName{Name: enrolment.Body.Name}})
			}
		}
		return requests
	}
	// The backoff is capped, so that an error never delays the next poll of Keylime.
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, r.PollInterval)
	return builder.ControllerManagedBy(mgr).
		For(&quothv1.AttestedNode{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(agentsNode)).
		WatchesRawSource(source.Channel(r.Log.Subscribe(), handler.TypedEnqueueRequestsFromMapFunc(enrolled))).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: retries}).
		Complete(r)
}

// Reconcile updates a node's enrolment, label and status. It is also called for nodes that have no AttestedNode.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	node := &quothv1.AttestedNode{}
	if err := r.Get(ctx, request.NamespacedName, node); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err == nil && node.Spec.ReleaseNamespace == "" {
		unclaimed := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		node.Spec.ReleaseNamespace = r.Settings.Namespace
		return reconcile.Result{}, r.Patch(ctx, node, unclaimed)
	} else if node.Spec.ReleaseNamespace != r.Settings.Namespace {
		return r.leave(ctx, request.Name)
	}

	before := node.DeepCopy()
	failure := progress.Report(r.Events, node, &node.Status.Conditions, r.attest(ctx, node), "Attested")
	return progress.Finish(ctx, r, before, node, failure, r.PollInterval)
}

// leave handles a node that has no AttestedNode of this release. Its enrolment is ended and not revoked, so
// that it can come back without the root key.
func (r *Reconciler) leave(ctx context.Context, name string) (reconcile.Result, error) {
	if err := errors.Join(r.withdraw(ctx, name), r.label(ctx, name, r.Settings.Nodes.MemberLabel, false)); err != nil {
		return reconcile.Result{}, err
	}
	// A leftover record in Keylime does no harm, so this is not retried if Keylime is down.
	_ = r.Keylime.Forget(ctx, name)
	if log, _ := r.Log.Latest(); log != nil {
		if !slices.ContainsFunc(log.Enrolments(name), isOurs) {
			return reconcile.Result{}, nil
		}
		err := r.retire(ctx, name, log)
		if notReady, isNotReady := errors.AsType[*progress.NotReadyError](err); !isNotReady || notReady.IsStalled {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: r.PollInterval}, nil
}

// isOurs is true for a live entry that the cluster's key signed. An administrator enrols other machines, such as sealed nodes.
func isOurs(enrolment logview.Listing) bool {
	return enrolment.IsLive() && strings.HasPrefix(enrolment.Signer, "cluster+")
}
