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
	return r.label(ctx, node, r.Settings.Nodes.AttestedLabel, true)
}

// withdraw takes query pods off a node. It deletes rather than evicts: no disruption budget should keep a pod
// whose receipts clients refuse.
func (r *Reconciler) withdraw(ctx context.Context, node string) error {
	if err := r.label(ctx, node, r.Settings.Nodes.AttestedLabel, false); err != nil {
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

func (r *Reconciler) label(ctx context.Context, name, label string, isWanted bool) error {
	node := &corev1.Node{}
	if err := r.Get(ctx, client.ObjectKey{Name: name}, node); err != nil || (node.Labels[label] == "true") == isWanted {
		return client.IgnoreNotFound(err)
	}
	before := node.DeepCopy()
	if delete(node.Labels, label); isWanted {
		metav1.SetMetaDataLabel(&node.ObjectMeta, label, "true")
	}
	return r.Patch(ctx, node, client.MergeFrom(before))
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

// podsOn lists a component's pods on a node, except those that are terminating.
func (r *Reconciler) podsOn(ctx context.Context, node, namespace, component string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := r.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels(quothv1.Labels(component)), client.UnsafeDisableDeepCopy)
	isElsewhere := func(pod corev1.Pod) bool { return pod.Spec.NodeName != node || pod.DeletionTimestamp != nil }
	return slices.DeleteFunc(pods.Items, isElsewhere), err
}
