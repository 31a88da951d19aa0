# docs/platform/kubernetes.md is the guide to these values, and docs/concepts.md explains the terms.
# Each namespace can hold one release.
#
# Every part below that has pods, from `operator` to `web`, also takes these, which mean what they do in a pod:
#   affinity, nodeSelector, tolerations, topologySpreadConstraints, priorityClassName, podLabels, podAnnotations,
#   serviceAccount: {annotations: {}}
global:
  # "default" needs TPM chips and your own keys. "dev" runs a software TPM on each node and makes its
  # own keys and certificates. Its receipts prove nothing, so use it only to try Quoth.
  profile: default

  image:
    # The registry and path to which you pushed the images quoth, quoth-dev and quoth-keylime. Required, except in dev.
    prefix: ""
    tag: 0.1.0
    # Pins the image quoth, or quoth-dev in dev, as sha256:HASH.
    digest: ""
    pullPolicy: IfNotPresent
    # Create these Secrets in the release's namespace first. The chart copies them to the node agent's namespace.
    pullSecrets: []

  # These go on every object, and the next three on every pod, including those that the operator makes.
  commonLabels: {}
  commonAnnotations: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  # Merged into the security context of every pod but the node agent's. The user and the groups are 65532, except on
  # OpenShift, which fills them in.
  podSecurityContext: {}

  # The chart makes this namespace for the node agent, which is privileged. The default is quoth-node for a release in
  # the namespace quoth, and quoth-trial-node for one in trial.
  nodeNamespace: ""
  # Set this to "::" in a cluster whose pods have IPv6 addresses only.
  listenAddress: 0.0.0.0
  # Where the operator, its Jobs, the log, its witness and Keylime run. They hold keys, so choose nodes that you trust
  # most, and that answer no queries. Required, except in dev.
  control:
    nodeSelector: {}
    tolerations: []

  tpm:
    # A path outside /dev is swtpm's socket, which is for tests.
    device: /dev/tpmrm0
    # Admits only nodes that had a dynamic launch, such as Intel TXT's with tboot. See docs/platform/dynamic-launch.md.
    dynamicLaunch: false
    # The PCRs (the TPM's boot measurements) among which a platform may choose. See docs/platform/boot.md.
    pcrs: []
    # These three are PEM, best given with --set-file. See docs/platform/enrolment.md.
    # The roots of your TPMs' makers, in place of those in the image.
    ekRoots: ""
    # Intermediate certificates that neither the TPMs nor the image hold.
    ekIntermediates: ""
    # The endorsement certificates of TPMs that do not store their own.
    ekCertificates: ""

  # Keylime keeps checking each node's PCRs after it has been enrolled.
  keylime:
    # To use your own Keylime, turn this off and give its verifier's URL. It must be in push mode.
    bundled: true
    verifier: https://quoth-keylime:8881
    # For your own Keylime, name a Secret with its ca.crt and an administrator's tls.crt and tls.key.
    # Give the same ca.crt, in PEM, as `authority`.
    clientSecret: quoth-keylime-client
    authority: ""

  # The store holds the datasets' shards.
  store:
    # To use S3 or a web server, turn this off and give its URL.
    bundled: true
    url: http://quoth-store:7881
    # For S3, a Secret with AWS_ACCESS_KEY_ID and the other AWS_ variables.
    secret: ""
    # For a Dataset's retention, a Secret that may delete from your own store. For S3 it holds the AWS_ variables, and
    # for a quoth-store it holds `token`.
    pruneSecret: ""
    # For Publications, a Secret of the same form that may read, write and delete.
    writeSecret: ""

  # The quota limits how many items a caller may test against a set, so that nobody can list its members by guessing.
  # A caller's identity is its token's subject or, without gateway.jwt, its address.
  quota:
    # How many items each identity may test against each set in one window. 0 means no limit.
    items: 100000
    window: 24h
    # Limits for particular identities, such as auditors, who must test every item of a set.
    identities: {}
    # To use your own Valkey or Redis, turn this off and name a Secret with its `url`.
    # With no quota store at all, a set that has a quota is not served.
    bundled: true
    secret: quoth-valkey

  # Serves the page that shows the log and makes lookups, at the gateway's root.
  web: true

  networkPolicy:
    enabled: true
    # Who may scrape the metrics.
    monitoring:
      - namespaceSelector:
          matchLabels: { kubernetes.io/metadata.name: monitoring }
    # Extra egress rules for query pods. You need them for a store or a quota store of your own, and for sealed
    # nodes on any port but 7879. With a store of your own, the Jobs that write to it or prune it get them too.
    queryEgress: []
    # Egress rules that let Publications' workers reach their buckets. The default is port 443 of public addresses, or
    # in dev anything. Set this for a VPC endpoint, or for a bucket inside your network.
    sourceEgress: []

operator:
  replicas: 2
  # Lets the cluster's key vouch for the enclaves in the image. Otherwise you run `quoth release`.
  releaseEnclaves: true
  # How long a node's enrolment lasts. The operator renews it halfway through.
  enrolmentLifetime: 168h
  # How long a node keeps its pods once Keylime has given up waiting for its quote.
  silenceTolerance: 2m
  resources:
    requests: { cpu: 20m, memory: 128Mi }
    limits: { memory: 1Gi }

# The pods that answer queries, which the operator makes for each Dataset.
query: {}

# The Jobs that apply a Dataset's retention. They run on the control nodes, and the operator sets their affinity.
prune: {}

# The Jobs of Publications. They run on the control nodes, and the operator sets their affinity. A nodeSelector here moves
# the workers, which have no signing key, to other nodes.
publishing:
  # Each worker's. It runs a thread for each core that it requests.
  resources:
    requests: { cpu: 1, memory: 2Gi }
    limits: { memory: 2Gi }
  # A storage class for the workers' scratch space. Without one they use their node's disk.
  scratchClass: ""

node-agent:
  # By default the agent runs on exactly the nodes that have an AttestedNode, whatever their taints.
  nodeSelector: {}
  resources:
    requests: { cpu: 5m, memory: 32Mi }
    limits: { memory: 128Mi }

gateway:
  image: docker.io/envoyproxy/envoy:distroless-v1.40.0
  replicas: 2
  workers: 2
  # Envoy refuses new requests when its heap nears this size. Keep it under the memory limit below.
  heapMiB: 1536
  # A Secret with tls.crt and tls.key. Except in dev, set this or enable one of certManager, ingress and httpRoute.
  tlsSecret: ""
  # The names at which clients reach the gateway, for those three.
  hostnames: []
  certManager:
    enabled: false
    issuerRef: { kind: ClusterIssuer, name: "" }
  # These two lead to the plaintext Service quoth-gateway-internal, so they need internalCallers.
  ingress:
    enabled: false
    className: ""
    annotations: {}
  httpRoute:
    enabled: false
    parentRefs: []
    annotations: {}
  # This also takes labels, loadBalancerClass, loadBalancerIP, loadBalancerSourceRanges and ipFamilyPolicy.
  service:
    type: ClusterIP
    port: 443
    nodePort: null
    annotations: {}
    # Local preserves the caller's address, which a quota may use as the identity.
    externalTrafficPolicy: Local
  # Requires the PROXY protocol on that Service, for a load balancer that hides the caller's address, such as AWS's NLB.
  proxyProtocol: false
  # How many proxies in front of each Service, `public` and `internal`, append to X-Forwarded-For. A caller who can bypass
  # them can claim any address. The default is none, or one for `internal` with ingress or httpRoute.
  trustedProxies: {}
  # Who may use quoth-gateway-internal, as the peers of a NetworkPolicy.
  internalCallers: []
  # Web origins whose pages may call the API (CORS).
  allowOrigins: []
  # If you set an issuer, every call to the API needs a JWT from it, and even a lookup dataset's shards can be read
  # only with one of the store's tokens. The log stays public.
  jwt:
    issuer: ""
    audiences: []
    # Set one of these two: the key set's JSON, or an https:// URL for it.
    jwks: ""
    jwksURL: ""
    identityClaim: sub
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

log:
  # More witnesses, each KEY=URL, beside the cluster's own and those that `quoth init` was given.
  witnesses: []
  # How many of all the witnesses must cosign; 0 means every one. Clients refuse a checkpoint with fewer
  # cosignatures than their own witness_quorum.
  quorum: 0
  volume: { size: 1Gi, storageClass: null, existingClaim: "" }
  resources:
    requests: { cpu: 10m, memory: 64Mi }
    limits: { memory: 1Gi }

witness:
  volume: { size: 1Gi, storageClass: null, existingClaim: "" }
  resources:
    requests: { cpu: 5m, memory: 16Mi }
    limits: { memory: 1Gi }

store:
  volume: { size: 20Gi, storageClass: null, existingClaim: "" }
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 1Gi }

keylime:
  image: { digest: "" }
  # Seconds between a node's quotes. Keylime gives up waiting for a quote after five times this.
  quoteInterval: 10
  resources:
    requests: { cpu: 20m, memory: 256Mi }
    limits: { memory: 1Gi }

valkey:
  image: docker.io/valkey/valkey:9.1
  volume: { size: 1Gi, storageClass: null, existingClaim: "" }
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 512Mi }

web:
  resources:
    requests: { cpu: 5m, memory: 16Mi }
    limits: { memory: 128Mi }

monitoring:
  # Adds a ServiceMonitor and a PrometheusRule, for the Prometheus operator.
  prometheusOperator: false
  # Adds a ConfigMap for Grafana's dashboard sidecar.
  dashboard: true
  labels: {}

dev:
  # Where clients will reach the gateway. The default matches `kubectl port-forward service/quoth-gateway 8443:443`.
  url: https://localhost:8443

test:
  # With gateway.jwt, name a Secret whose `token` is a JWT that `helm test` can use.
  tokenSecret: ""

# More objects to install with the release, such as its AttestedNodePool and Datasets. Each may use templates.
extraObjects: []
