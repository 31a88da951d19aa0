// Package pools keeps an AttestedNode for each node that an AttestedNodePool selects.
package pools

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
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

// Reconciler keeps each pool's AttestedNodes in step with the cluster's nodes and the log's platforms.
type Reconciler struct {
	client.Client
	Settings *settings.Settings
	Log      *logview.View
	Jobs     clijob.Runner
	Events   events.EventRecorder
	// PollInterval is how often a pool is compared with the nodes and the log, both of which are cached.
	PollInterval time.Duration
}

// Register adds the controller to a manager.
func (r *Reconciler) Register(mgr manager.Manager) error {
	// This also finds the members of a pool that was deleted while no operator ran.
	poolOf := func(_ context.Context, node client.Object) []reconcile.Request {
		pool := r.poolOf(node.(*quothv1.AttestedNode))
		if pool == "" {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: r.Settings.Namespace, Name: pool}}}
	}
	return builder.ControllerManagedBy(mgr).
		For(&quothv1.AttestedNodePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&quothv1.AttestedNode{}, handler.EnqueueRequestsFromMapFunc(poolOf)).
		Complete(r)
}

// Reconcile updates a pool's members and its status. Members have no namespace, so Kubernetes cannot collect those of a deleted pool.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool := &quothv1.AttestedNodePool{}
	if err := r.Get(ctx, request.NamespacedName, pool); apierrors.IsNotFound(err) {
		_, err := r.prune(ctx, request.Name, nil)
		return reconcile.Result{}, err
	} else if err != nil {
		return reconcile.Result{}, err
	}
	before := pool.DeepCopy()
	failure := progress.Report(r.Events, pool, &pool.Status.Conditions, r.converge(ctx, pool), "Attested")
	return progress.Finish(ctx, r, before, pool, failure, r.PollInterval)
}

// converge goes on past a node that cannot join, so that it keeps no other node out.
func (r *Reconciler) converge(ctx context.Context, pool *quothv1.AttestedNodePool) error {
	selected, err := r.selected(ctx, pool)
	if err != nil {
		return err
	}
	members, err := r.prune(ctx, pool.Name, selected)
	if err != nil {
		return err
	}
	log, err := r.Log.Latest()
	if err != nil {
		return progress.Waiting("LogUnavailable", "cannot read the log: %v", err)
	}
	var problem error
	pool.Status.Platforms, problem = r.platforms(ctx, pool, log, members)
	for _, node := range selected {
		problem = cmp.Or(problem, r.join(ctx, pool, &node))
	}
	pool.Status.NotCovered = notCovered(members)
	summary := summarise(pool, members, selected)
	return cmp.Or(problem, summary)
}

// summarise counts the members, and reports the trouble of one that needs a person, or else of one that does not.
func summarise(pool *quothv1.AttestedNodePool, members []quothv1.AttestedNode, selected []corev1.Node) error {
	pool.Status.Nodes, pool.Status.AttestedNodes = int32(len(selected)), 0
	var stalled, waiting error
	for _, node := range members {
		conditions := node.Status.Conditions
		if trouble := meta.FindStatusCondition(conditions, progress.ConditionStalled); trouble != nil {
			stalled = cmp.Or(stalled, progress.Stalled(trouble.Reason, "%s: %s", node.Name, trouble.Message))
		} else if meta.IsStatusConditionTrue(conditions, progress.ConditionReady) {
			pool.Status.AttestedNodes++
		} else if trouble := meta.FindStatusCondition(conditions, progress.ConditionReady); trouble != nil {
			waiting = cmp.Or(waiting, progress.Waiting(trouble.Reason, "%s: %s", node.Name, trouble.Message))
		}
	}
	switch {
	case len(selected) == 0:
		return progress.Waiting("NoNodes", "no node has the labels %s", labels.Set(pool.Spec.NodeSelector))
	case pool.Status.AttestedNodes < pool.Status.Nodes:
		return cmp.Or(stalled, waiting, progress.Waiting("Joining", "some node has only just joined"))
	}
	return nil
}
