# docs/platform/kubernetes.md is the guide to these. Objects have fixed names, so a cluster holds one release.
global:
  # "default" needs TPM chips and your own keys. "dev" runs a software TPM on each node and makes its
  # own keys and certificates, which proves nothing to anyone.
  profile: default

  image:
    # Where you pushed the Containerfile's images: quoth, quoth-dev and quoth-keylime.
    prefix: ""
    tag: 0.1.0
    pullPolicy: IfNotPresent
    # Made beforehand in the release's namespace. The chart copies them for the node agent.
    pullSecrets: []

  # The chart makes this namespace for the node agent, which is privileged.
  nodeNamespace: quoth-node
  # "::" in a cluster whose pods have IPv6 addresses only.
  listenAddress: 0.0.0.0
  # Where the operator, its Jobs, the log, its witness and Keylime run. They hold keys, so choose nodes that you trust
  # most, and that answer no queries. Required, except in dev.
  control:
    nodeSelector: {}
    tolerations: []

  tpm:
    device: /dev/tpmrm0
    # The group that may open the device on the nodes, usually that of `tss`.
    group: 59
    # Admits only nodes that had a dynamic launch, such as Intel TXT's with tboot. See docs/platform/dynamic-launch.md.
    dynamicLaunch: false
    # What receipts quote. Platform entries must pin exactly these. Empty is 0, 2, 4, 7, 9 and 11 to 13,
    # or with dynamicLaunch 17 to 19.
    pcrs: []
    # The makers' certificates in PEM, best given with --set-file. Required, except in dev.
    ekRoots: ""
    ekIntermediates: ""

  keylime:
    # To use your own, turn this off and give its URLs. Its verifier must be in push mode.
    bundled: true
    verifier: https://quoth-keylime:8881
    registrar: https://quoth-keylime:8891
    # For your own: a Secret with ca.crt and an administrator's tls.crt and tls.key, and that ca.crt again in PEM.
    clientSecret: quoth-keylime-client
    authority: ""

  store:
    # To use S3 or a web server, turn this off and give its URL.
    bundled: true
    url: http://quoth-store:7881
    # A Secret with AWS_ACCESS_KEY_ID and the like.
    secret: ""

  # Guesses at a set. An identity is the token's subject, or without gateway.jwt the caller's address.
  quota:
    # For each identity, set and window. 0 is no limit.
    items: 100000
    window: 24h
    # Other limits, such as for auditors, who need a set's whole size.
    identities: {}
    # To use your own Valkey or Redis, turn this off and name a Secret with its `url`.
    # With neither, a set that has a quota is not served.
    bundled: true
    secret: quoth-quota

  # Serves the page that shows the log and makes lookups, at the gateway's root.
  web: true

  networkPolicy:
    enabled: true
    # Who may scrape the metrics.
    monitoring:
      - namespaceSelector:
          matchLabels: { kubernetes.io/metadata.name: monitoring }
    # Rules for query pods that reach a store or a quota store of your own, or sealed nodes on another port than 7879.
    queryEgress: []

operator:
  replicas: 2
  # Lets the cluster's key vouch for the enclaves in the image. Otherwise you run `quoth release`.
  releaseEnclaves: true
  # An enrolment is renewed halfway through this.
  enrolmentLifetime: 168h
  # How long a node keeps its pods once Keylime has given up waiting for its quote.
  silenceTolerance: 2m
  resources:
    requests: { cpu: 20m, memory: 128Mi }
    limits: { memory: 1Gi }

node-agent:
  # The nodes that have a TPM and should answer queries. On any other, its pod cannot start.
  nodeSelector: {}
  tolerations: []
  resources:
    requests: { cpu: 5m, memory: 32Mi }
    limits: { memory: 128Mi }

gateway:
  image: envoyproxy/envoy:distroless-v1.40.0
  replicas: 2
  workers: 2
  # Near this much memory it refuses new requests. Keep it under the limit below.
  heapMiB: 1536
  # A Secret with tls.crt and tls.key. Required, except in dev.
  tlsSecret: ""
  service:
    type: ClusterIP
    port: 443
    nodePort: null
    annotations: {}
  # Proxies in front of each Service that append to X-Forwarded-For. A caller who can go around them can name any address.
  trustedProxies: { public: 0, internal: 0 }
  # Who may use the plaintext Service quoth-gateway-internal, such as an ingress that ends TLS itself.
  internalCallers: []
  # Web origins whose pages may call the API.
  allowOrigins: []
  # With an issuer, every call to the API needs its token, and reading even a lookup dataset's shards the store's.
  # The log stays public.
  jwt:
    issuer: ""
    audiences: []
    # One of these: the key set's JSON, or an https:// URL for it.
    jwks: ""
    jwksURL: ""
    identityClaim: sub
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }

log:
  # More witnesses, each KEY=URL, beside the cluster's own and those that `quoth init` was given.
  witnesses: []
  # How many of them all must cosign. 0 is all. Clients refuse fewer than their witness_quorum.
  quorum: 0
  volume: { size: 1Gi, storageClass: null }
  resources:
    requests: { cpu: 10m, memory: 64Mi }
    limits: { memory: 1Gi }

witness:
  volume: { size: 1Gi, storageClass: null }
  resources:
    requests: { cpu: 5m, memory: 16Mi }
    limits: { memory: 256Mi }

store:
  volume: { size: 20Gi, storageClass: null }
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 1Gi }

keylime:
  # Seconds between a node's quotes. A node is silent after five times this.
  quoteInterval: 10
  resources:
    requests: { cpu: 20m, memory: 256Mi }
    limits: { memory: 1Gi }

valkey:
  image: valkey/valkey:9.1
  volume: { size: 1Gi, storageClass: null }
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 512Mi }

web:
  resources:
    requests: { cpu: 5m, memory: 16Mi }
    limits: { memory: 128Mi }

monitoring:
  # A ServiceMonitor and a PrometheusRule, for the Prometheus operator.
  prometheusOperator: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: true
  labels: {}

dev:
  # Where clients will reach the gateway. This suits `kubectl port-forward service/quoth-gateway 8443:443`.
  url: https://localhost:8443

test:
  # With gateway.jwt, a Secret whose `token` lets `helm test` in.
  tokenSecret: ""
