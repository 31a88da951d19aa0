package v1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Dataset asks for a published dataset to be served. The log decides which version.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=quoth
// +kubebuilder:printcolumn:name=Version,type=integer,JSONPath=.status.version
// +kubebuilder:printcolumn:name=Shards,type=integer,JSONPath=.status.shards
// +kubebuilder:printcolumn:name=Pods,type=integer,JSONPath=.status.readyReplicas
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Commitment,type=string,JSONPath=.status.commitment,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$')",message="the name must be at most 50 lowercase letters, digits and hyphens; put any other name in spec.dataset"
type Dataset struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec DatasetSpec `json:"spec"`
	// +optional
	Status DatasetStatus `json:"status,omitzero"`
}

// DatasetSpec says how to serve it.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.replicas) && has(self.autoscaling))",message="give replicas or autoscaling, not both"
// +kubebuilder:validation:XValidation:rule="has(self.dataset) ? has(oldSelf.dataset) && self.dataset == oldSelf.dataset : !has(oldSelf.dataset)",message="dataset cannot change; make another Dataset"
// +kubebuilder:validation:XValidation:rule="!has(self.sealedNodes) || !(has(self.autoscaling) || has(self.cpu))",message="autoscaling and cpu are for attesters in the cluster, not for sealedNodes"
// +kubebuilder:validation:XValidation:rule="!has(self.sealedNodes) || !has(self.replicas) || self.replicas <= size(self.sealedNodes)",message="each replica of a shard needs a sealed node of its own"
type DatasetSpec struct {
	// The dataset's name in the log, if it is not this object's.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:MaxLength=63
	Dataset string `json:"dataset,omitempty"`
	// Runs the enclaves on these sealed nodes, each HOST:PORT, which take the shards' replicas in turn.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9.]*:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3})$`
	// +kubebuilder:validation:items:MaxLength=259
	// +listType=set
	SealedNodes []string `json:"sealedNodes,omitempty"`
	// Pods for each shard. The default is 2, or 1 with a single sealed node.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Replicas *int32 `json:"replicas,omitempty"`
	// Scales each shard by its attesters' CPU. The cluster needs a metrics server.
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
	// Threads in each enclave.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Threads int32 `json:"threads,omitempty"`
	// CPU to request for each attester and its enclaves. The default is a core for each thread.
	// +kubebuilder:validation:XValidation:rule="quantity(string(self)).isGreaterThan(quantity('0'))",message="cpu must be more than zero"
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// For a set, the Secret that holds the files of the publisher's oprf/keys.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('quoth-')",message="Secrets named quoth-* are the chart's own"
	OPRFKeySecret string `json:"oprfKeySecret,omitempty"`
	// For a set, the items that one identity may ask about in a window, in place of the chart's number.
	// +kubebuilder:validation:Minimum=1
	Quota *int64 `json:"quota,omitempty"`
	// Narrows the choice among attested nodes, or with sealedNodes among all.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Taints that the pods tolerate.
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// Autoscaling bounds the pods of each shard.
//
// +kubebuilder:validation:XValidation:rule="self.minReplicas <= self.maxReplicas",message="minReplicas is above maxReplicas"
type Autoscaling struct {
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// +kubebuilder:validation:Maximum=1000
	MaxReplicas int32 `json:"maxReplicas"`
	// The share of the requested CPU to aim for.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	TargetCPUPercent int32 `json:"targetCPUPercent,omitempty"`
}

// DatasetStatus is what the log says of it, and what is running.
type DatasetStatus struct {
	// The latest live version.
	Version int64 `json:"version,omitempty"`
	// The SHA-256 of that version's manifest, which holds the Merkle root of every shard.
	Commitment string `json:"commitment,omitempty"`
	Scheme     string `json:"scheme,omitempty"`
	Shards     int32  `json:"shards,omitempty"`
	// Pods that are wanted, over all shards.
	// +optional
	Replicas int32 `json:"replicas"`
	// Pods that are ready, over all shards.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// Ready is true while every shard has a pod that serves the latest version.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DatasetList is a list of them.
//
// +kubebuilder:object:root=true
type DatasetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Dataset `json:"items"`
}

// LogName is the dataset's name in the log and in requests.
func (d *Dataset) LogName() string { return cmp.Or(d.Spec.Dataset, d.Name) }
