---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: attestednodepools.quoth.internal
spec:
  group: quoth.internal
  names:
    categories:
    - quoth
    kind: AttestedNodePool
    listKind: AttestedNodePoolList
    plural: attestednodepools
    singular: attestednodepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.attestedNodes
      name: Attested
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.platforms
      name: Platforms
      type: string
    - jsonPath: .status.notCovered
      name: Not covered
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: AttestedNodePool keeps an AttestedNode for each node that has
          some labels. Create it in the release's namespace.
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
            description: AttestedNodePoolSpec says which nodes belong to the pool,
              and how they may boot.
            properties:
              cloud:
                description: The cloud that vouches for the nodes' virtual TPMs, if
                  they have no certificates.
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
              nodeSelector:
                additionalProperties:
                  type: string
                description: The labels that a node must have. They cannot change,
                  so that no slip takes every node out of service.
                maxProperties: 16
                minProperties: 1
                type: object
                x-kubernetes-validations:
                - message: nodeSelector cannot change; make another pool
                  rule: self == oldSelf
              platforms:
                description: |-
                  The platforms that the nodes may boot. The default is the platform with the pool's name, and each whose name
                  starts with that and a dot. If the log has none of those, the operator lists the first node's boot.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: set
            required:
            - nodeSelector
            type: object
          status:
            description: AttestedNodePoolStatus sums up the pool's AttestedNodes.
            properties:
              attestedNodes:
                description: How many of them are ready.
                format: int32
                type: integer
              conditions:
                description: Ready is true while the pool has nodes, and all of them
                  are ready. Stalled is true if a person must act.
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
              nodes:
                description: The number of nodes in the pool.
                format: int32
                type: integer
              notCovered:
                description: The parts of some node's boot that could be changed without
                  changing a pinned PCR, as `quoth node inspect` names them.
                items:
                  type: string
                type: array
              platforms:
                description: The platforms that they may boot.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 40 lowercase letters, digits and hyphens,
            since platforms are named after it
          rule: self.metadata.name.matches('^[-a-z0-9]{1,40}$')
    served: true
    storage: true
    subresources:
      status: {}
