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
    - jsonPath: .status.platform
      name: Platform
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
        description: |-
          AttestedNode asks for the node of the same name to be enrolled in the log and watched by Keylime.
          An AttestedNodePool makes these for its nodes.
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
              cloud:
                description: The cloud that vouches for the node's virtual TPM, if
                  that has no certificate.
                properties:
                  project:
                    description: The Google Cloud project that the machines must belong
                      to. A node reports its own, and could name a stranger's.
                    minLength: 1
                    type: string
                  provider:
                    description: The provider, which is then trusted as a TPM's maker
                      would be.
                    enum:
                    - aws
                    - gcp
                    type: string
                required:
                - provider
                type: object
                x-kubernetes-validations:
                - message: give a project for gcp, and none for aws
                  rule: has(self.project) == (self.provider == 'gcp')
              ekCertificateSHA256:
                description: |-
                  The hash of the TPM's endorsement certificate, as `quoth node inspect` prints it.
                  It is required, unless the node is in a pool or a cloud vouches for its TPM.
                pattern: ^[0-9a-f]{64}$
                type: string
              platforms:
                description: The platforms that the node may boot. List both the old
                  and the new during a firmware or kernel update.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              releaseNamespace:
                description: The namespace of the release that the node serves. If
                  it is left out, the first operator to see the node fills it in.
                maxLength: 63
                type: string
            required:
            - platforms
            type: object
          status:
            description: AttestedNodeStatus is what the node's TPM, the log and Keylime
              say about the node.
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
              expiresAt:
                description: When the enrolment ends, unless it is renewed.
                format: date-time
                type: string
              inspection:
                description: The latest inspection that succeeded.
                properties:
                  boot:
                    description: The boot, explained, in the form that `quoth platform
                      add` reads.
                    type: string
                  ekCertificateSHA256:
                    description: The hash of the TPM's endorsement certificate, or
                      of its bare key.
                    type: string
                  enroller:
                    description: The container that answered. A new one may follow
                      a reboot, so it is inspected again.
                    type: string
                  keylimeKey:
                    description: The key, in the same TPM, that signs the node's quotes
                      for Keylime.
                    format: byte
                    type: string
                  lacksEventLog:
                    description: True if some PCR is left unpinned only because the
                      node gave no event log.
                    type: boolean
                  notCovered:
                    description: The parts of the boot that are not known to change
                      a pinned PCR.
                    items:
                      type: string
                    type: array
                  pcrs:
                    additionalProperties:
                      type: string
                    description: The values of the PCRs, by their index.
                    type: object
                  subject:
                    description: The subject under which the log lists, or would list,
                      the node's attestation key.
                    type: string
                  time:
                    description: When the operator recorded this.
                    format: date-time
                    type: string
                required:
                - boot
                - ekCertificateSHA256
                - keylimeKey
                - pcrs
                - subject
                - time
                type: object
              platform:
                description: The one among them that the node has booted.
                type: string
              platforms:
                description: The live platforms in the node's enrolment.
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
                description: Keylime's latest verdict.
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
