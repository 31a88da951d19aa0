package v1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Dataset asks for a published dataset to be served. Its pods serve whichever versions the log lists as live.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=quoth
// +kubebuilder:printcolumn:name=Version,type=integer,JSONPath=.status.version
// +kubebuilder:printcolumn:name=Shards,type=integer,JSONPath=.status.shards
// +kubebuilder:printcolumn:name=Ranges,type=integer,JSONPath=.status.ranges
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

// DatasetSpec says how to serve the dataset.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.replicas) && has(self.autoscaling))",message="give replicas or autoscaling, not both"
// +kubebuilder:validation:XValidation:rule="has(self.dataset) ? has(oldSelf.dataset) && self.dataset == oldSelf.dataset : !has(oldSelf.dataset)",message="dataset cannot change; make another Dataset"
// +kubebuilder:validation:XValidation:rule="!has(self.sealedNodes) || !(has(self.autoscaling) || has(self.cpu))",message="autoscaling and cpu are for attesters in the cluster, not for sealedNodes"
// +kubebuilder:validation:XValidation:rule="!has(self.sealedNodes) || !has(self.replicas) || self.replicas <= size(self.sealedNodes)",message="each replica of a shard needs a sealed node of its own"
type DatasetSpec struct {
	// The dataset's name in the log, if that differs from this object's name. It cannot be changed.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:MaxLength=63
	Dataset string `json:"dataset,omitempty"`
	// Sealed nodes, each as HOST:PORT, that run the enclaves in place of attesters in the pods.
	// The shards' replicas are assigned to them in turn.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9.]*:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3})$`
	// +kubebuilder:validation:items:MaxLength=259
	// +listType=set
	SealedNodes []string `json:"sealedNodes,omitempty"`
	// How many ranges a shard's partitions are served in, each by pods of its own. There are never more than partitions.
	// The default is the fewest that keep an enclave within 4 GiB.
	// +kubebuilder:validation:Enum=1;2;4;8;16;32;64;128;256
	Ranges int32 `json:"ranges,omitempty"`
	// The number of pods for each shard and range. The default is 2, or 1 with a single sealed node.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Replicas *int32 `json:"replicas,omitempty"`
	// Scales each shard and range by its attesters' CPU. The cluster needs a metrics server.
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
	// The number of threads in each enclave.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Threads int32 `json:"threads,omitempty"`
	// CPU to request for each attester and its enclaves. The default is a core for each thread.
	// +kubebuilder:validation:XValidation:rule="quantity(string(self)).isGreaterThan(quantity('0'))",message="cpu must be more than zero"
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// For a set, the Secret that holds the OPRF keys: the files in the publisher's oprf/keys folder.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('quoth-')",message="Secrets named quoth-* are the chart's own"
	OPRFKeySecret string `json:"oprfKeySecret,omitempty"`
	// For a set, how many items one identity may ask about in each quota window. The default is the chart's global.quota.items.
	// +kubebuilder:validation:Minimum=1
	Quota *int64 `json:"quota,omitempty"`
	// Who may ask the dataset. A caller's token must match one of these rules. With none, any caller whom the gateway admits may.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Access []AccessRule `json:"access,omitempty"`
	// Has the shards of retired and revoked versions deleted from the store. Without it, nothing is deleted.
	Retention *Retention `json:"retention,omitempty"`
	// Labels that a node must have to run the pods. The node must also be attested, unless sealedNodes is set.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Taints that the pods tolerate.
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// Retention says which versions keep their shards once they are no longer live.
//
// +kubebuilder:validation:XValidation:rule="has(self.keep)",message="give keep, the number of versions to keep besides the live ones"
type Retention struct {
	// How many of the latest versions that are no longer live to keep, for a rollback.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Keep int32 `json:"keep"`
}

// AccessRule admits the tokens in which a claim has, or lists, one of some values.
type AccessRule struct {
	// The claim, such as sub, groups, scope or realm_access.roles.
	// +kubebuilder:validation:Pattern=`^[^=\s]+$`
	// +kubebuilder:validation:MaxLength=256
	Claim string `json:"claim"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Values []string `json:"values"`
}

// Autoscaling bounds the pods of each shard.
//
// +kubebuilder:validation:XValidation:rule="self.minReplicas <= self.maxReplicas",message="minReplicas is above maxReplicas"
type Autoscaling struct {
	// The fewest pods for each shard.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// The most pods for each shard.
	// +kubebuilder:validation:Maximum=1000
	MaxReplicas int32 `json:"maxReplicas"`
	// The share of the requested CPU to aim for.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	TargetCPUPercent int32 `json:"targetCPUPercent,omitempty"`
}

// DatasetStatus is what the log says about the dataset, and what is running.
type DatasetStatus struct {
	// The latest live version.
	Version int64 `json:"version,omitempty"`
	// The SHA-256 of that version's manifest, which holds the Merkle root of every shard.
	Commitment string `json:"commitment,omitempty"`
	// The cryptographic scheme of that version.
	Scheme string `json:"scheme,omitempty"`
	// The number of shards in that version.
	Shards int32 `json:"shards,omitempty"`
	// The number of ranges in which its first shard is served.
	Ranges int32 `json:"ranges,omitempty"`
	// The latest live version that every ready pod holds, and that has a pod for each shard and range.
	// Earlier versions can retire without failing a query. While there is no such version, it keeps its last value.
	ServedVersion int64 `json:"servedVersion,omitempty"`
	// Pods that are wanted, over all shards.
	// +optional
	Replicas int32 `json:"replicas"`
	// Pods that are ready, over all shards.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// The last prune that succeeded, if there is a retention.
	LastPrune *Prune `json:"lastPrune,omitempty"`
	// Ready is true while every shard and range has a pod that serves the latest version. Stalled is true if a person must act.
	// With a retention, Pruned is true while no prune is due.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Prune records a run of `quoth prune`.
type Prune struct {
	// When it ended.
	Time metav1.Time `json:"time"`
	// The retention's keep at that time.
	// +optional
	Keep int32 `json:"keep"`
	// The oldest version that was live, if any was.
	OldestLiveVersion int64 `json:"oldestLiveVersion,omitempty"`
	// What it deleted, and what it left and why. A long report loses its start.
	Report string `json:"report,omitempty"`
}

// DatasetList is a list of Datasets.
//
// +kubebuilder:object:root=true
type DatasetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Dataset `json:"items"`
}

// LogName is the dataset's name in the log and in requests.
func (d *Dataset) LogName() string { return cmp.Or(d.Spec.Dataset, d.Name) }
