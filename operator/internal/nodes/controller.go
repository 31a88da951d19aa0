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
	"quoth.invalid/quoth/operator/internal/errand"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	// Keylime tells nobody of a verdict, so it is asked this often.
	pollInterval = 3 * time.Second
	workers      = 8
	devPlatform  = "dev"
)

// Reconciler keeps one node at a time in step with the log and Keylime.
type Reconciler struct {
	client.Client
	Settings *settings.Settings
	Log      *logview.View
	Keylime  *keylime.Client
	Errands  errand.Runner
	Events   events.EventRecorder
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
	// A failure must not make the next look at Keylime late.
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, pollInterval)
	return builder.ControllerManagedBy(mgr).
		For(&quothv1.AttestedNode{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&corev1.Node{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(agentsNode)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: retries}).
		Complete(r)
}

// Reconcile also hears of nodes that have no AttestedNode.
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
	return reconcile.Result{RequeueAfter: pollInterval}, nil
}

// Its enrolment is left to expire: a revocation would need root's key to undo.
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
	// A record that stays behind does no harm, so an outage of Keylime's is not waited out.
	if _, err := r.Keylime.Agent(ctx, name); err == nil {
		return r.Keylime.Forget(ctx, name)
	}
	return nil
}

// agent is the node agent's pod on a node, or nil if none is running there.
func (r *Reconciler) agent(ctx context.Context, node string) (*corev1.Pod, error) {
	pods, err := r.podsOn(ctx, node, r.Settings.NodeNamespace, "node-agent")
	for _, pod := range pods {
		if quothv1.IsServing(&pod) {
			return &pod, nil
		}
	}
	return nil, err
}
