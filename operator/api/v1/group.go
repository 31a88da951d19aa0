// Package v1 holds Quoth's custom resources. `make generate` derives their definitions from it.
//
// +kubebuilder:object:generate=true
// +groupName=quoth.internal
package v1

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "quoth.internal", Version: "v1"}

// Labels and names that the chart uses too.
const (
	// PoolLabel names the AttestedNodePool that made an AttestedNode.
	PoolLabel = "quoth.internal/pool"
	// ComponentLabel says which part of Quoth a pod is.
	ComponentLabel = "app.kubernetes.io/component"
	// DatasetLabel names the Dataset that a query pod belongs to.
	DatasetLabel = "quoth.internal/dataset"
	// PublicationLabel names the Publication that a Job or its pod belongs to.
	PublicationLabel = "quoth.internal/publication"
	// ShardLabel says what a query pod holds: 2 for all of shard 2, or 2-0of4 for the first of its four ranges.
	ShardLabel = "quoth.internal/shard"
	// SealedLabel numbers, within its shard, a query pod whose enclaves run on a sealed node.
	SealedLabel = "quoth.internal/sealed-replica"
)

// Labels returns the labels that all of a component's objects carry.
func Labels(component string) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "quoth", ComponentLabel: component}
}

// IsServing is true for a pod that is ready and is not stopping.
func IsServing(pod *corev1.Pod) bool {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, isReady)
}

// IsOlder orders objects that claim the same dataset. Only the oldest gets it.
func IsOlder(a, b metav1.Object) bool {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName())) < 0
}

// OwnedBy makes a resource of this kind an object's controller.
func OwnedBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	reference := metav1.NewControllerRef(owner, GroupVersion.WithKind(kind))
	// Setting this would need the permission to update the owner's finalizers.
	reference.BlockOwnerDeletion = nil
	return []metav1.OwnerReference{*reference}
}

// AddToScheme registers the resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Dataset{}, &DatasetList{}, &AttestedNode{}, &AttestedNodeList{}, &AttestedNodePool{}, &AttestedNodePoolList{})
	scheme.AddKnownTypes(GroupVersion, &Publication{}, &PublicationList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
