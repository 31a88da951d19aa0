---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: datasets.quoth.internal
spec:
  group: quoth.internal
  names:
    categories:
    - quoth
    kind: Dataset
    listKind: DatasetList
    plural: datasets
    singular: dataset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: integer
    - jsonPath: .status.shards
      name: Shards
      type: integer
    - jsonPath: .status.ranges
      name: Ranges
      type: integer
    - jsonPath: .status.readyReplicas
      name: Pods
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.commitment
      name: Commitment
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Dataset asks for a published dataset to be served. Its pods serve
          whichever versions the log lists as live.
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
            default: {}
            description: DatasetSpec says how to serve the dataset.
            properties:
              access:
                description: Who may ask the dataset. A caller's token must match
                  one of these rules. With none, any caller whom the gateway admits
                  may.
                items:
                  description: AccessRule admits the tokens in which a claim has,
                    or lists, one of some values.
                  properties:
                    claim:
                      description: The claim, such as sub, groups, scope or realm_access.roles.
                      maxLength: 256
                      pattern: ^[^=\s]+$
                      type: string
                    values:
                      items:
                        maxLength: 256
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                  required:
                  - claim
                  - values
                  type: object
                maxItems: 32
                minItems: 1
                type: array
              autoscaling:
                description: Scales each shard and range by its attesters' CPU. The
                  cluster needs a metrics server.
                properties:
                  maxReplicas:
                    description: The most pods for each shard.
                    format: int32
                    maximum: 1000
                    type: integer
                  minReplicas:
                    default: 2
                    description: The fewest pods for each shard.
                    format: int32
                    minimum: 1
                    type: integer
                  targetCPUPercent:
                    default: 60
                    description: The share of the requested CPU to aim for.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                required:
                - maxReplicas
                type: object
                x-kubernetes-validations:
                - message: minReplicas is above maxReplicas
                  rule: self.minReplicas <= self.maxReplicas
              cpu:
                anyOf:
                - type: integer
                - type: string
                description: CPU to request for each attester and its enclaves. The
                  default is a core for each thread.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: cpu must be more than zero
                  rule: quantity(string(self)).isGreaterThan(quantity('0'))
              dataset:
                description: The dataset's name in the log, if that differs from this
                  object's name. It cannot be changed.
                maxLength: 63
                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have to run the pods. The node
                  must also be attested, unless sealedNodes is set.
                type: object
              oprfKeySecret:
                description: 'For a set, the Secret that holds the OPRF keys: the
                  files in the publisher''s oprf/keys folder.'
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: Secrets named quoth-* are the chart's own
                  rule: '!self.startsWith(''quoth-'')'
              quota:
                description: For a set, how many items one identity may ask about
                  in each quota window. The default is the chart's global.quota.items.
                format: int64
                minimum: 1
                type: integer
              ranges:
                description: |-
                  How many ranges a shard's partitions are served in, each by pods of its own. There are never more than partitions.
                  The default is the fewest that keep an enclave within 4 GiB.
                enum:
                - 1
                - 2
                - 4
                - 8
                - 16
                - 32
                - 64
                - 128
                - 256
                format: int32
                type: integer
              replicas:
                description: The number of pods for each shard and range. The default
                  is 2, or 1 with a single sealed node.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              retention:
                description: Has the shards of retired and revoked versions deleted
                  from the store. Without it, nothing is deleted.
                properties:
                  keep:
                    description: How many of the latest versions that are no longer
                      live to keep, for a rollback.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: give keep, the number of versions to keep besides the live
                    ones
                  rule: has(self.keep)
              sealedNodes:
                description: |-
                  Sealed nodes, each as HOST:PORT, that run the enclaves in place of attesters in the pods.
                  The shards' replicas are assigned to them in turn.
                items:
                  maxLength: 259
                  pattern: ^[A-Za-z0-9][-A-Za-z0-9.]*:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3})$
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              threads:
                default: 1
                description: The number of threads in each enclave.
                format: int32
                maximum: 256
                minimum: 1
                type: integer
              tolerations:
                description: Taints that the pods tolerate.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                maxItems: 32
                type: array
            type: object
            x-kubernetes-validations:
            - message: give replicas or autoscaling, not both
              rule: '!(has(self.replicas) && has(self.autoscaling))'
            - message: dataset cannot change; make another Dataset
              rule: 'has(self.dataset) ? has(oldSelf.dataset) && self.dataset == oldSelf.dataset
                : !has(oldSelf.dataset)'
            - message: autoscaling and cpu are for attesters in the cluster, not for
                sealedNodes
              rule: '!has(self.sealedNodes) || !(has(self.autoscaling) || has(self.cpu))'
            - message: each replica of a shard needs a sealed node of its own
              rule: '!has(self.sealedNodes) || !has(self.replicas) || self.replicas
                <= size(self.sealedNodes)'
          status:
            description: DatasetStatus is what the log says about the dataset, and
              what is running.
            properties:
              commitment:
                description: The SHA-256 of that version's manifest, which holds the
                  Merkle root of every shard.
                type: string
              conditions:
                description: |-
                  Ready is true while every shard and range has a pod that serves the latest version. Stalled is true if a person must act.
                  With a retention, Pruned is true while no prune is due.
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
              lastPrune:
                description: The last prune that succeeded, if there is a retention.
                properties:
                  keep:
                    description: The retention's keep at that time.
                    format: int32
                    type: integer
                  oldestLiveVersion:
                    description: The oldest version that was live, if any was.
                    format: int64
                    type: integer
                  report:
                    description: What it deleted, and what it left and why. A long
                      report loses its start.
                    type: string
                  time:
                    description: When it ended.
                    format: date-time
                    type: string
                required:
                - time
                type: object
              ranges:
                description: The number of ranges in which its first shard is served.
                format: int32
                type: integer
              readyReplicas:
                description: Pods that are ready, over all shards.
                format: int32
                type: integer
              replicas:
                description: Pods that are wanted, over all shards.
                format: int32
                type: integer
              scheme:
                description: The cryptographic scheme of that version.
                type: string
              servedVersion:
                description: |-
                  The latest live version that every ready pod holds, and that has a pod for each shard and range.
                  Earlier versions can retire without failing a query. While there is no such version, it keeps its last value.
                format: int64
                type: integer
              shards:
                description: The number of shards in that version.
                format: int32
                type: integer
              version:
                description: The latest live version.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 50 lowercase letters, digits and hyphens;
            put any other name in spec.dataset
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
