{{- $global := .Values.global }}
{{- if $global.networkPolicy.enabled }}
{{- $here := .Release.Namespace }}
{{- $peers := dict }}
{{- range list "cli-job" "gateway" "log" "operator" "query" "store" "test" "valkey" "node-agent" }}
  {{- $namespace := dict "kubernetes.io/metadata.name" (eq . "node-agent" | ternary $global.nodeNamespace $here) }}
  {{- $_ := set $peers . (dict "namespaceSelector" (dict "matchLabels" $namespace) "podSelector" (dict "matchLabels" (include "quoth.labels" . | fromYaml))) }}
{{- end }}
{{- $monitoring := $global.networkPolicy.monitoring }}
{{- $agent := get $peers "node-agent" }}
{{- $job := get $peers "cli-job" }}
{{- $anyone := list (dict "ipBlock" (dict "cidr" "0.0.0.0/0")) (dict "ipBlock" (dict "cidr" "::/0")) (dict "namespaceSelector" dict) }}

{{- /* Who may call each port of each component. All other traffic is refused. Only the gateway may call a query pod's API, since the pod trusts the identity header that the gateway sets. */}}
{{- $callers := dict
  "gateway" (dict "8443" $anyone "8080" (append .Values.gateway.internalCallers $peers.test) "9090" $monitoring)
  "query" (dict "7878" (list $peers.gateway) "9090" (append $monitoring $peers.operator))
  "operator" (dict "7882" (list $peers.gateway) "9090" $monitoring)
  "log" (dict "7880" (concat $monitoring (list $peers.gateway $peers.query $peers.operator $job $peers.store $peers.test)))
  "witness" (dict "7884" (list $peers.log))
  "store" (dict "7881" (concat $monitoring (list $peers.gateway $peers.query $peers.test)))
  "valkey" (dict "6379" (list $peers.query))
  "keylime" (dict "8881" (list $peers.operator $agent) "8891" (list $peers.operator $agent))
  "web" (dict "7883" (list $peers.gateway))
  "node-agent" (dict "7879" (list $job) "9090" $monitoring)
  "cli-job" dict }}
{{- range $component, $ports := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quoth-{{ $component }}
  namespace: {{ eq $component "node-agent" | ternary $global.nodeNamespace $here }}
  labels: {{ include "quoth.labels" $component }}
spec:
  podSelector: {matchLabels: {{ include "quoth.labels" $component }}}
  ingress:
    {{- range $port, $from := $ports }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- if $from }}
    - {ports: [{port: {{ $port }}}], from: {{ toJson $from }}}
    {{- end }}
    {{- end }}
  {{- $reaches := get (dict "query" (list $peers.log $peers.store $peers.valkey) "cli-job" (list $peers.log $agent)) $component }}
  {{- if $reaches }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: {{ toJson $reaches }}
    {{- range eq $component "query" | ternary $global.networkPolicy.queryEgress list }}
    - {{ toJson . }}
    {{- end }}
  {{- else if eq $component "witness" }}
  policyTypes: [Ingress, Egress]
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quoth-sealed
  namespace: {{ $here }}
  labels: {{ include "quoth.labels" "query" }}
spec:
  podSelector:
    matchLabels: {{ include "quoth.labels" "query" }}
    matchExpressions: [{key: quoth.internal/sealed-replica, operator: Exists}]
  policyTypes: [Egress]
  egress: [{ports: [{port: 7879}], to: [{ipBlock: {cidr: 0.0.0.0/0}}]}]
{{- end }}
