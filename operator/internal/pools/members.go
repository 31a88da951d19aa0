package pools

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
)

// selected lists the nodes that have the pool's labels, by name.
func (r *Reconciler) selected(ctx context.Context, pool *quothv1.AttestedNodePool) ([]corev1.Node, error) {
	selector, err := labels.ValidatedSelectorFromSet(pool.Spec.NodeSelector)
	if err != nil {
		return nil, progress.Stalled("Invalid", "spec.nodeSelector: %v", err)
	}
	var nodes corev1.NodeList
	err = r.List(ctx, &nodes, client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy)
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes.Items, err
}

// prune deletes the pool's members that are not among these nodes, and returns the others, the oldest first.
func (r *Reconciler) prune(ctx context.Context, pool string, selected []corev1.Node) (members []quothv1.AttestedNode, err error) {
	var all quothv1.AttestedNodeList
	err = r.List(ctx, &all)
	for _, member := range all.Items {
		switch {
		case r.poolOf(&member) != pool:
		case slices.ContainsFunc(selected, func(node corev1.Node) bool { return node.Name == member.Name }):
			members = append(members, member)
		default:
			err = errors.Join(err, client.IgnoreNotFound(r.Delete(ctx, &member, client.Preconditions{UID: &member.UID})))
		}
	}
	slices.SortFunc(members, func(a, b quothv1.AttestedNode) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return members, err
}

// join makes or updates a node's AttestedNode, unless someone else has a claim to the node.
func (r *Reconciler) join(ctx context.Context, pool *quothv1.AttestedNodePool, node *corev1.Node) error {
	if control := r.Settings.Nodes.ControlSelector; len(control) > 0 && labels.SelectorFromSet(control).Matches(labels.Set(node.Labels)) {
		return progress.Stalled("ControlNode", "%s may not join, since global.control.nodeSelector lets it hold the cluster's keys", node.Name)
	}
	spec := quothv1.AttestedNodeSpec{ReleaseNamespace: pool.Namespace, Platforms: pool.Status.Platforms, Cloud: pool.Spec.Cloud}
	member := &quothv1.AttestedNode{}
	err := r.Get(ctx, client.ObjectKey{Name: node.Name}, member)
	switch owner := member.Labels[quothv1.PoolLabel]; {
	case apierrors.IsNotFound(err):
		member.ObjectMeta, member.Spec = r.Settings.Meta(node.Name, map[string]string{quothv1.PoolLabel: pool.Name}), spec
		member.Namespace = ""
		err = client.IgnoreAlreadyExists(r.Create(ctx, member))
	case err != nil:
	case cmp.Or(member.Spec.ReleaseNamespace, pool.Namespace) != pool.Namespace:
		return progress.Stalled("NodeTaken", "%s serves the release in the namespace %s; if that release is gone, delete the AttestedNode", node.Name, member.Spec.ReleaseNamespace)
	case owner != "" && owner != pool.Name:
		return progress.Stalled("NodeTaken", "%s is in the pool %s", node.Name, owner)
	case owner == "" && (member.Spec.EKCertificateSHA256 != "" || member.Spec.Cloud != nil):
		return progress.Stalled("NodeTaken", "the AttestedNode %s names a TPM; remove its spec.ekCertificateSHA256 and spec.cloud to hand it to the pool", node.Name)
	case owner == "" || !equality.Semantic.DeepEqual(member.Spec, spec):
		before := member.DeepCopy()
		metav1.SetMetaDataLabel(&member.ObjectMeta, quothv1.PoolLabel, pool.Name)
		member.Spec = spec
		err = r.Patch(ctx, member, client.MergeFrom(before))
	}
	if apierrors.IsInvalid(err) {
		return progress.Stalled("Invalid", "%v", err)
	}
	return err
}

// poolOf is empty for a node that is in none of this release's pools.
func (r *Reconciler) poolOf(node *quothv1.AttestedNode) string {
	if node.Spec.ReleaseNamespace != r.Settings.Namespace {
		return ""
	}
	return node.Labels[quothv1.PoolLabel]
}
