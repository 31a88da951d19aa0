package nodes

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

// admit lets query pods onto a node.
func (r *Reconciler) admit(ctx context.Context, node string) error {
	return r.relabel(ctx, node, func(labels map[string]string) { labels[quothv1.AttestedLabel] = "true" })
}

// withdraw takes query pods off a node. It deletes rather than evicts: no disruption budget should keep a pod
// whose receipts clients refuse.
func (r *Reconciler) withdraw(ctx context.Context, node string) error {
	if err := r.relabel(ctx, node, func(labels map[string]string) { delete(labels, quothv1.AttestedLabel) }); err != nil {
		return err
	}
	pods, err := r.podsOn(ctx, node, r.Settings.Namespace, "query")
	for _, pod := range pods {
		if _, signsElsewhere := pod.Labels[quothv1.SealedLabel]; !signsElsewhere {
			err = errors.Join(err, client.IgnoreNotFound(r.Delete(ctx, &pod)))
		}
	}
	return err
}

func (r *Reconciler) relabel(ctx context.Context, name string, change func(map[string]string)) error {
	node := &metav1.PartialObjectMetadata{}
	node.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Node"))
	if err := r.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := node.DeepCopy()
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	if change(node.Labels); node.Labels[quothv1.AttestedLabel] == before.Labels[quothv1.AttestedLabel] {
		return nil
	}
	return r.Patch(ctx, node, client.MergeFrom(before))
}

// podsOn lists a component's pods on a node, except those that are terminating.
func (r *Reconciler) podsOn(ctx context.Context, node, namespace, component string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := r.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(quothv1.Labels(component)), client.UnsafeDisableDeepCopy)
	isElsewhere := func(pod corev1.Pod) bool { return pod.Spec.NodeName != node || pod.DeletionTimestamp != nil }
	return slices.DeleteFunc(pods.Items, isElsewhere), err
}
