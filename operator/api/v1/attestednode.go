package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The reasons in the conditions of a node that may be running anything at all.
const (
	ReasonRevoked       = "Revoked"
	ReasonBootNotListed = "BootNotListed"
)

// AttestedNode asks for the node of the same name to be enrolled in the log and watched by Keylime.
// An AttestedNodePool makes these for its nodes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=quoth
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Keylime,type=string,JSONPath=.status.verdict
// +kubebuilder:printcolumn:name=Platform,type=string,JSONPath=.status.platform
// +kubebuilder:printcolumn:name=Expires,type=string,JSONPath=.status.expiresAt
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the log takes names of at most 63 characters"
type AttestedNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AttestedNodeSpec `json:"spec"`
	// +optional
	Status AttestedNodeStatus `json:"status,omitzero"`
}

// AttestedNodeSpec says which TPM the node has, and how it may boot.
type AttestedNodeSpec struct {
	// The namespace of the release that the node serves. If it is left out, the first operator to see the node fills it in.
	// +kubebuilder:validation:MaxLength=63
	ReleaseNamespace string `json:"releaseNamespace,omitempty"`
	// The platforms that the node may boot. List both the old and the new during a firmware or kernel update.
	Platforms Platforms `json:"platforms"`
	// The hash of the TPM's endorsement certificate, as `quoth node inspect` prints it.
	// It is required, unless the node is in a pool or a cloud vouches for its TPM.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	EKCertificateSHA256 string `json:"ekCertificateSHA256,omitempty"`
	// The cloud that vouches for the node's virtual TPM, if that has no certificate.
	Cloud *Cloud `json:"cloud,omitempty"`
}

// Platforms are named sets of boot measurements (PCRs), added to the log with `quoth platform add`.
//
// +kubebuilder:validation:MinItems=1
// +kubebuilder:validation:MaxItems=32
// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
// +kubebuilder:validation:items:MaxLength=63
// +listType=set
type Platforms []string

// Cloud is a provider whose API gives the endorsement key of the machine in a node's providerID.
//
// +kubebuilder:validation:XValidation:rule="has(self.project) == (self.provider == 'gcp')",message="give a project for gcp, and none for aws"
type Cloud struct {
	// The provider, which is then trusted as a TPM's maker would be.
	// +kubebuilder:validation:Enum=aws;gcp
	Provider string `json:"provider"`
	// The Google Cloud project that the machines must belong to. A node reports its own, and could name a stranger's.
	// +kubebuilder:validation:MinLength=1
	Project string `json:"project,omitempty"`
}

// Inspection is what the node's TPM proved about itself and about one boot.
type Inspection struct {
	// The subject under which the log lists, or would list, the node's attestation key.
	Subject string `json:"subject"`
	// The hash of the TPM's endorsement certificate, or of its bare key.
	EKCertificateSHA256 string `json:"ekCertificateSHA256"`
	// The key, in the same TPM, that signs the node's quotes for Keylime.
	KeylimeKey []byte `json:"keylimeKey"`
	// The values of the PCRs, by their index.
	PCRs map[string]string `json:"pcrs"`
	// The boot, explained, in the form that `quoth platform add` reads.
	Boot string `json:"boot"`
	// The parts of the boot that are not known to change a pinned PCR.
	NotCovered []string `json:"notCovered,omitempty"`
	// True if some PCR is left unpinned only because the node gave no event log.
	LacksEventLog bool `json:"lacksEventLog,omitempty"`
	// The container that answered. A new one may follow a reboot, so it is inspected again.
	Enroller string `json:"enroller,omitempty"`
	// When the operator recorded this.
	Time metav1.Time `json:"time"`
}

// AttestedNodeStatus is what the node's TPM, the log and Keylime say about the node.
type AttestedNodeStatus struct {
	// The latest inspection that succeeded.
	Inspection *Inspection `json:"inspection,omitempty"`
	// The subject under which the log lists the node's attestation key.
	Subject string `json:"subject,omitempty"`
	// When the enrolment ends, unless it is renewed.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// The live platforms in the node's enrolment.
	Platforms []string `json:"platforms,omitempty"`
	// The one among them that the node has booted.
	Platform string `json:"platform,omitempty"`
	// Keylime's latest verdict.
	// +kubebuilder:validation:Enum=PENDING;PASS;TIMEOUT;FAIL
	Verdict string `json:"verdict,omitempty"`
	// When the enrolled node was first seen without a PASS. It is unset while the node passes.
	SilentSince *metav1.Time `json:"silentSince,omitempty"`
	// Ready is true while the node is enrolled as its spec asks, and passes Keylime's checks. Stalled is true if a person must act.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AttestedNodeList is a list of AttestedNodes.
//
// +kubebuilder:object:root=true
type AttestedNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AttestedNode `json:"items"`
}
