package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReasonRevoked is why a node that the log has turned against is not ready.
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
	// Platforms in the log. List two for the time of a firmware or kernel update.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=set
	Platforms []string `json:"platforms"`
	// The hash of the TPM's endorsement certificate, as `quoth node inspect` prints it.
	// Only the dev profile does without.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	EKCertificateSHA256 string `json:"ekCertificateSHA256,omitempty"`
}

// AttestedNodeStatus is what the log and Keylime say of it.
type AttestedNodeStatus struct {
	// The node's subject in the log.
	Subject string `json:"subject,omitempty"`
	// The modulus of the endorsement key that enrolment checked. Keylime must know the same one.
	EKModulus []byte `json:"ekModulus,omitempty"`
	// With dynamic launch, the attester's container that was enrolled. Another may have another key.
	Enroller string `json:"enroller,omitempty"`
	// When the enrolment ends, unless it is renewed.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// The platforms that the log and Keylime both allow now.
	Platforms []string `json:"platforms,omitempty"`
	// Keylime's last word. A FAIL that revokes stays until the revocation is in the log.
	// +kubebuilder:validation:Enum=PENDING;PASS;TIMEOUT;FAIL
	Verdict string `json:"verdict,omitempty"`
	// A hash of the PCR values that the node last passed. Only a FAIL against those same values revokes it.
	PassedPolicy string `json:"passedPolicy,omitempty"`
	// Since when an enrolled node has gone without a PASS.
	SilentSince *metav1.Time `json:"silentSince,omitempty"`
	// Ready is true while the node is enrolled as its spec asks, and passes.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// AttestedNodeList is a list of them.
//
// +kubebuilder:object:root=true
type AttestedNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AttestedNode `json:"items"`
}
