---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: publications.quoth.internal
spec:
  group: quoth.internal
  names:
    categories:
    - quoth
    kind: Publication
    listKind: PublicationList
    plural: publications
    singular: publication
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.version
      name: Version
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Live")].status
      name: Live
      type: string
    - jsonPath: .status.lastSuccessTime
      name: Succeeded
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Publication publishes a source in a bucket as a dataset, once
          for each change of its spec and on a schedule.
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
            description: PublicationSpec says what to publish, how and when.
            properties:
              dataset:
                description: The dataset's name in the log, if that differs from this
                  object's name. It cannot be changed.
                maxLength: 63
                pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                type: string
              keySecret:
                description: The Secret whose publisher.key signs the versions. The
                  key must be granted for this dataset alone.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: Secrets named quoth-* are the chart's own
                  rule: '!self.startsWith(''quoth-'')'
              oprfKey:
                description: For a set, its OPRF key. Naming another key rotates it.
                properties:
                  public:
                    description: The public key.
                    pattern: ^[0-9a-f]{64}$
                    type: string
                  secret:
                    description: The Secret that holds the file PUBLIC.key, which
                      the set's Dataset names too.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: Secrets named quoth-* are the chart's own
                      rule: '!self.startsWith(''quoth-'')'
                required:
                - public
                - secret
                type: object
              options:
                description: Options of `quoth publish`. Those that are left out come
                  from the dataset's latest version.
                properties:
                  allowLongValues:
                    type: boolean
                  batch:
                    format: int64
                    minimum: 1
                    type: integer
                  changeSettings:
                    description: It holds only for the run that a change of the spec
                      starts, so scheduled runs keep their guards.
                    type: boolean
                  comment:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  delimiter:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  dimensions:
                    format: int64
                    minimum: 1
                    type: integer
                  duplicates:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  encoding:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  engine:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  force:
                    description: It holds only for the run that a change of the spec
                      starts, so scheduled runs keep their guards.
                    type: boolean
                  format:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  headerLine:
                    format: int64
                    minimum: 1
                    type: integer
                  key:
                    items:
                      description: Text is the value of an option. It is never read
                        as a path or as another option.
                      maxLength: 256
                      pattern: ^[^\x00]+$
                      type: string
                    maxItems: 32
                    type: array
                  maxBytes:
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  mode:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    enum:
                    - keyword
                    - index
                    - set
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  noHeader:
                    type: boolean
                  normalize:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  recordSize:
                    format: int64
                    minimum: 1
                    type: integer
                  shards:
                    format: int64
                    minimum: 1
                    type: integer
                  sheet:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  totals:
                    description: Text is the value of an option. It is never read
                      as a path or as another option.
                    maxLength: 256
                    pattern: ^[^\x00]+$
                    type: string
                  unset:
                    items:
                      description: Text is the value of an option. It is never read
                        as a path or as another option.
                      maxLength: 256
                      pattern: ^[^\x00]+$
                      type: string
                    maxItems: 32
                    type: array
                  value:
                    items:
                      description: Text is the value of an option. It is never read
                        as a path or as another option.
                      maxLength: 256
                      pattern: ^[^\x00]+$
                      type: string
                    maxItems: 256
                    type: array
                type: object
              overlapSeconds:
                default: 60
                description: How long earlier versions stay live once every pod serves
                  the new one.
                format: int32
                minimum: 0
                type: integer
              partitions:
                description: The number of partitions, or 1 for none. Servers learn
                  log2 of this many bits of each key's hash.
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
                - 512
                - 1024
                - 2048
                - 4096
                - 8192
                - 16384
                - 32768
                - 65536
                format: int32
                type: integer
              revision:
                description: Any text. Change it to run again with nothing else changed.
                maxLength: 256
                type: string
              schedule:
                description: 'When to run again, as in a CronJob: five fields, or
                  @hourly, @daily and the like.'
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: put the time zone in timeZone
                  rule: '!self.contains(''TZ='')'
              scratch:
                anyOf:
                - type: integer
                - type: string
                default: 10Gi
                description: The disk space that each worker gets for its copy of
                  the source and its spool.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: scratch must be more than zero
                  rule: quantity(string(self)).isGreaterThan(quantity('0'))
              source:
                description: Where the records come from.
                properties:
                  secret:
                    description: The Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,
                      and if need be AWS_SESSION_TOKEN, AWS_REGION and AWS_ENDPOINT.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: Secrets named quoth-* are the chart's own
                      rule: '!self.startsWith(''quoth-'')'
                  urls:
                    description: Each is s3://BUCKET/KEY, or s3://BUCKET/PREFIX/ for
                      the objects directly under a prefix. They are read as one.
                    items:
                      maxLength: 1200
                      pattern: ^s3://[A-Za-z0-9][-A-Za-z0-9._]*/[^?@\x00-\x1f]*$
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                required:
                - secret
                - urls
                type: object
              suspend:
                description: Stops the run that is under way, and starts no other.
                type: boolean
              timeZone:
                default: UTC
                description: The schedule's time zone, such as Europe/Oslo.
                maxLength: 64
                pattern: ^[A-Za-z][-+A-Za-z0-9_/]*$
                type: string
              timeoutSeconds:
                default: 43200
                description: How long the workers may take, and then the Job that
                  logs the version.
                format: int64
                maximum: 2592000
                minimum: 1
                type: integer
              workers:
                default: 1
                description: How many pods build the partitions. Each reads the whole
                  source.
                format: int32
                maximum: 256
                minimum: 1
                type: integer
            required:
            - keySecret
            - partitions
            - source
            type: object
            x-kubernetes-validations:
            - message: dataset cannot change; make another Publication
              rule: 'has(self.dataset) ? has(oldSelf.dataset) && self.dataset == oldSelf.dataset
                : !has(oldSelf.dataset)'
            - message: there cannot be more workers than partitions
              rule: self.workers <= self.partitions
            - message: 'a set needs both oprfKey and options.mode: set'
              rule: has(self.oprfKey) == (has(self.options) && has(self.options.mode)
                && self.options.mode == 'set')
          status:
            description: PublicationStatus is all that the operator remembers of a
              Publication.
            properties:
              commitment:
                description: The SHA-256 of that version's manifest.
                type: string
              conditions:
                description: |-
                  Ready is true if the last run succeeded and no other is under way. Stalled is true if a person must act.
                  Live is true once that run's version is served, and has taken over from those before it.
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
              lastSuccessTime:
                description: When that run ended.
                format: date-time
                type: string
              nextRunTime:
                description: When the schedule next starts a run.
                format: date-time
                type: string
              retiredBefore:
                description: The versions below this one have had their retirement
                  logged.
                format: int64
                type: integer
              run:
                description: The run that is under way, or else the last one.
                properties:
                  endTime:
                    format: date-time
                    type: string
                  generation:
                    description: The generation of the spec that it publishes.
                    format: int64
                    type: integer
                  message:
                    description: How it ended.
                    type: string
                  number:
                    description: Runs are counted from 1.
                    format: int64
                    type: integer
                  parts:
                    description: The digest of each worker's part, which is empty
                      until the worker has stored it.
                    items:
                      type: string
                    type: array
                  phase:
                    description: Building, Logging, Published, Unchanged, BuildFailed,
                      LoggingFailed or Interrupted.
                    type: string
                  retries:
                    description: How many of its workers' pods have failed.
                    format: int32
                    type: integer
                  scheduled:
                    description: Whether the schedule started it, and not a change
                      of the spec.
                    type: boolean
                  startTime:
                    format: date-time
                    type: string
                required:
                - generation
                - number
                - phase
                - startTime
                type: object
              version:
                description: The version that holds the source as it was in the last
                  run that succeeded.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 50 lowercase letters, digits and hyphens;
            put any other name in spec.dataset
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
