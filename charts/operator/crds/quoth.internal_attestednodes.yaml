---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: attestednodes.quoth.internal
spec:
  group: quoth.internal
  names:
    categories:
    - quoth
    kind: AttestedNode
    listKind: AttestedNodeList
    plural: attestednodes
    singular: attestednode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.verdict
      name: Keylime
      type: string
    - jsonPath: .status.platforms
      name: Platforms
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: AttestedNode asks for the node of the same name to be enrolled
          in the log and watched by Keylime.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AttestedNodeSpec says which TPM the node has, and how it
              may boot.
            properties:
              ekCertificateSHA256:
                description: |-
                  The hash of the TPM's endorsement certificate, as `quoth node inspect` prints it.
                  It is required, except in the dev profile.
                pattern: ^[0-9a-f]{64}$
                type: string
              platforms:
                description: |-
                  The platforms that the node may boot. A platform is a named set of boot measurements (PCRs), added
                  to the log with `quoth platform add`. List both the old and the new during a firmware or kernel update.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                  type: string
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: set
            required:
            - platforms
            type: object
          status:
            description: AttestedNodeStatus is what the log and Keylime say about
              the node.
            properties:
              conditions:
                description: Ready is true while the node is enrolled as its spec
                  asks, and passes Keylime's checks. Stalled is true if a person must
                  act.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ekModulus:
                description: The modulus of the endorsement key that enrolment checked.
                  The node's agent must register with Keylime under the same key.
                format: byte
                type: string
              enroller:
                description: With dynamic launch, the ID of the attester container
                  that was enrolled. A new container may have a new key, so it is
                  enrolled again.
                type: string
              expiresAt:
                description: When the enrolment ends, unless it is renewed.
                format: date-time
                type: string
              passedPolicy:
                description: A hash of the PCR values that the node last passed. Only
                  a FAIL against those same values revokes it.
                type: string
              platforms:
                description: The platforms that the log and Keylime both allow now.
                items:
                  type: string
                type: array
              silentSince:
                description: When the enrolled node was first seen without a PASS.
                  It is unset while the node passes.
                format: date-time
                type: string
              subject:
                description: The subject under which the log lists the node's attestation
                  key.
                type: string
              verdict:
                description: Keylime's latest verdict. A FAIL that calls for a revocation
                  is kept until the revocation is in the log.
                enum:
                - PENDING
                - PASS
                - TIMEOUT
                - FAIL
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the log takes names of at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
