// Package nodes decides which nodes may answer queries: those that the log lists and Keylime passes.
package nodes

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	workers     = 8
	devPlatform = "dev"
)

// Reconciler keeps each node in step with the log and Keylime.
type Reconciler struct {
	client.Client
	Settings *settings.Settings
	Log      *logview.View
	Keylime  *keylime.Client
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
	// The backoff is capped, so that an error never delays the next poll of Keylime.
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, r.PollInterval)
	return builder.ControllerManagedBy(mgr).
		For(&quothv1.AttestedNode{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&corev1.Node{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(agentsNode)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: retries}).
		Complete(r)
}

// Reconcile updates a node's enrolment, label and status. It is also called for nodes that have no AttestedNode.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	node := &quothv1.AttestedNode{}
	if err := r.Get(ctx, request.NamespacedName, node); apierrors.IsNotFound(err) {
		return reconcile.Result{}, r.unlisted(ctx, request.Name)
	} else if err != nil {
		return reconcile.Result{}, err
	}

	before := node.DeepCopy()
	failure := progress.Report(r.Events, node, &node.Status.Conditions, r.attest(ctx, node), "Attested")
	if !equality.Semantic.DeepEqual(before.Status, node.Status) {
		failure = errors.Join(failure, r.Status().Patch(ctx, node, client.MergeFrom(before)))
	}
	if failure != nil {
		return reconcile.Result{}, failure
	}
	return reconcile.Result{RequeueAfter: r.PollInterval}, nil
}

// unlisted handles a node that has no AttestedNode. Its enrolment is left to expire, since only the
// root key could undo a revocation.
func (r *Reconciler) unlisted(ctx context.Context, name string) error {
	if agent, err := r.agent(ctx, name); err != nil {
		return err
	} else if agent != nil && r.Settings.Dev {
		node := &quothv1.AttestedNode{ObjectMeta: metav1.ObjectMeta{Name: name}}
		node.Spec.Platforms = []string{devPlatform}
		return client.IgnoreAlreadyExists(r.Create(ctx, node))
	}
	if err := r.withdraw(ctx, name); err != nil {
		return err
	}
	// A leftover record in Keylime does no harm, so this is not retried if Keylime is down.
	if _, err := r.Keylime.Agent(ctx, name); err == nil {
		return r.Keylime.Forget(ctx, name)
	}
	return nil
}

// agent returns the node agent's pod on a node, or nil if none is ready there.
func (r *Reconciler) agent(ctx context.Context, node string) (*corev1.Pod, error) {
	pods, err := r.podsOn(ctx, node, r.Settings.NodeNamespace, "node-agent")
	for _, pod := range pods {
		if quothv1.IsServing(&pod) {
			return &pod, nil
		}
	}
	return nil, err
}
