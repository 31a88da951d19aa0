package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AttestedNodePool keeps an AttestedNode for each node that has some labels. Create it in the release's namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=quoth
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=.status.nodes
// +kubebuilder:printcolumn:name=Attested,type=integer,JSONPath=.status.attestedNodes
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Platforms,type=string,JSONPath=.status.platforms
// +kubebuilder:printcolumn:name="Not covered",type=string,JSONPath=.status.notCovered
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[-a-z0-9]{1,40}$')",message="the name must be at most 40 lowercase letters, digits and hyphens, since platforms are named after it"
type AttestedNodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AttestedNodePoolSpec `json:"spec"`
	// +optional
	Status AttestedNodePoolStatus `json:"status,omitzero"`
}

// AttestedNodePoolSpec says which nodes belong to the pool, and how they may boot.
type AttestedNodePoolSpec struct {
	// The labels that a node must have. They cannot change, so that no slip takes every node out of service.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodeSelector cannot change; make another pool"
	NodeSelector map[string]string `json:"nodeSelector"`
	// The platforms that the nodes may boot. The default is the platform with the pool's name, and each whose name
	// starts with that and a dot. If the log has none of those, the operator lists the first node's boot.
	// +optional
	Platforms Platforms `json:"platforms,omitempty"`
	// The cloud that vouches for the nodes' virtual TPMs, if they have no certificates.
	Cloud *Cloud `json:"cloud,omitempty"`
}

// AttestedNodePoolStatus sums up the pool's AttestedNodes.
type AttestedNodePoolStatus struct {
	// The number of nodes in the pool.
	// +optional
	Nodes int32 `json:"nodes"`
	// How many of them are ready.
	// +optional
	AttestedNodes int32 `json:"attestedNodes"`
	// The platforms that they may boot.
	Platforms []string `json:"platforms,omitempty"`
	// The parts of some node's boot that could be changed without changing a pinned PCR, as `quoth node inspect` names them.
	NotCovered []string `json:"notCovered,omitempty"`
	// Ready is true while the pool has nodes, and all of them are ready. Stalled is true if a person must act.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AttestedNodePoolList is a list of AttestedNodePools.
//
// +kubebuilder:object:root=true
type AttestedNodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AttestedNodePool `json:"items"`
}
