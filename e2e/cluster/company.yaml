# Values that a company might set. The test renders them, and has the API server check the result.
global:
  image:
    prefix: registry.example/quoth
    digest: sha256:1111111111111111111111111111111111111111111111111111111111111111
    pullSecrets: [{ name: registry }]
  commonLabels: { team: risk }
  commonAnnotations: { owner: risk@example.org }
  podAnnotations: { sidecar.istio.io/inject: "false" }
  priorityClassName: business
  control: { nodeSelector: { pool: control } }
operator:
  serviceAccount: { annotations: { iam.gke.io/gcp-service-account: quoth@example.iam.gserviceaccount.com } }
keylime:
  image: { digest: "sha256:2222222222222222222222222222222222222222222222222222222222222222" }
log:
  volume: { existingClaim: our-log }
gateway:
  tolerations: [{ key: edge, operator: Exists }]
  topologySpreadConstraints: [{ topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule }]
  service: { type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24] }
  proxyProtocol: true
  hostnames: [quoth.example.com]
  certManager: { enabled: true, issuerRef: { name: company } }
  ingress: { enabled: true, className: company }
  httpRoute: { enabled: true, parentRefs: [{ name: company }] }
  internalCallers: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: ingress } } }]
extraObjects:
  - { apiVersion: v1, kind: ConfigMap, metadata: { name: "{{ .Release.Namespace }}-extra" } }
