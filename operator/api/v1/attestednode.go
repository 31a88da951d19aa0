package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReasonRevoked is the reason in the conditions of a node that the log has revoked.
const ReasonRevoked = "Revoked"

// AttestedNode asks for the node of the same name to be enrolled in the log and watched by Keylime.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=quoth
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Keylime,type=string,JSONPath=.status.verdict
// +kubebuilder:printcolumn:name=Platforms,type=string,JSONPath=.status.platforms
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
	// The platforms that the node may boot. A platform is a named set of boot measurements (PCRs), added
	// to the log with `quoth platform add`. List both the old and the new during a firmware or kernel update.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=set
	Platforms []string `json:"platforms"`
	// The hash of the TPM's endorsement certificate, as `quoth node inspect` prints it.
	// It is required, except in the dev profile.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	EKCertificateSHA256 string `json:"ekCertificateSHA256,omitempty"`
}

// AttestedNodeStatus is what the log and Keylime say about the node.
type AttestedNodeStatus struct {
	// The subject under which the log lists the node's attestation key.
	Subject string `json:"subject,omitempty"`
	// The modulus of the endorsement key that enrolment checked. The node's agent must register with Keylime under the same key.
	EKModulus []byte `json:"ekModulus,omitempty"`
	// With dynamic launch, the ID of the attester container that was enrolled. A new container may have a new key, so it is enrolled again.
	Enroller string `json:"enroller,omitempty"`
	// When the enrolment ends, unless it is renewed.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// The platforms that the log and Keylime both allow now.
	Platforms []string `json:"platforms,omitempty"`
	// Keylime's latest verdict. A FAIL that calls for a revocation is kept until the revocation is in the log.
	// +kubebuilder:validation:Enum=PENDING;PASS;TIMEOUT;FAIL
	Verdict string `json:"verdict,omitempty"`
	// A hash of the PCR values that the node last passed. Only a FAIL against those same values revokes it.
	PassedPolicy string `json:"passedPolicy,omitempty"`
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
