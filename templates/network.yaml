{{- $global := .Values.global }}
{{- if $global.networkPolicy.enabled }}
{{- $here := .Release.Namespace }}
{{- $nodeNamespace := include "quoth.nodeNamespace" . }}
{{- $peers := dict }}
{{- range list "build-job" "cli-job" "gateway" "log" "log-job" "operator" "prune-job" "query" "store" "test" "valkey" "node-agent" }}
  {{- $namespace := dict "kubernetes.io/metadata.name" (eq . "node-agent" | ternary $nodeNamespace $here) }}
  {{- $_ := set $peers . (dict "namespaceSelector" (dict "matchLabels" $namespace) "podSelector" (dict "matchLabels" (include "quoth.selector" . | fromYaml))) }}
{{- end }}
{{- $monitoring := default list $global.networkPolicy.monitoring }}
{{- $agent := get $peers "node-agent" }}
{{- $job := get $peers "cli-job" }}
{{- $pruner := get $peers "prune-job" }}
{{- $publishers := list (get $peers "build-job") (get $peers "log-job") }}
{{- $anyone := list (dict "ipBlock" (dict "cidr" "0.0.0.0/0")) (dict "ipBlock" (dict "cidr" "::/0")) (dict "namespaceSelector" dict) }}

{{- /* Who may call each port of each component. All other traffic is refused. Only the gateway may call a query pod's API, since the pod trusts the identity header that the gateway sets. */}}
{{- $callers := dict
  "gateway" (dict "8443" $anyone "8080" (append .Values.gateway.internalCallers $peers.test) "9090" (append $monitoring $peers.query))
  "query" (dict "7878" (list $peers.gateway) "9090" (append $monitoring $peers.operator))
  "operator" (dict "7882" (list $peers.gateway) "9090" $monitoring)
  "log" (dict "7880" (concat $monitoring $publishers (list $peers.gateway $peers.query $peers.operator $job $pruner $peers.store $peers.test)))
  "witness" (dict "7884" (list $peers.log))
  "store" (dict "7881" (concat $monitoring $publishers (list $peers.gateway $peers.query $pruner $peers.test)))
  "valkey" (dict "6379" (list $peers.query))
  "keylime" (dict "8881" (list $peers.operator $agent))
  "web" (dict "7883" (list $peers.gateway))
  "node-agent" (dict "7879" (list $job) "9090" $monitoring)
  "cli-job" dict
  "prune-job" dict
  "build-job" dict
  "log-job" dict
  "setup" dict }}
{{- range $component, $ports := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "quoth.metadata" (list $ $component (dict "namespace" (eq $component "node-agent" | ternary $nodeNamespace $here))) }}
spec:
  podSelector: {matchLabels: {{ include "quoth.selector" $component }}}
  ingress:
    {{- range $port, $from := $ports }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- if $from }}
    - {ports: [{port: {{ $port }}}], from: {{ toJson $from }}}
    {{- end }}
    {{- end }}
  {{- $reaches := get (dict "query" (list $peers.log $peers.store $peers.valkey) "cli-job" (list $peers.log $agent)) $component }}
  {{- $changesStore := has $component (list "prune-job" "build-job" "log-job") }}
  {{- if $changesStore }}{{ $reaches = list $peers.log $peers.store }}{{ end }}
  {{- if $reaches }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # OpenShift's DNS pods listen on another port than their Service.
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}]
      ports: [{port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
    - to: {{ toJson $reaches }}
    {{- if eq $component "query" }}
    - {to: [{{ toJson $peers.gateway }}], ports: [{port: 9090}]}
    {{- end }}
    {{- if or (eq $component "query") (and $changesStore (not $global.store.bundled)) }}
    {{- range $global.networkPolicy.queryEgress }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- if eq $component "build-job" }}
    {{- /* A Publication's author chooses the bucket's address, so by default it cannot be one inside the company's network. */}}
    {{- $private := list "10.0.0.0/8" "100.64.0.0/10" "169.254.0.0/16" "172.16.0.0/12" "192.168.0.0/16" }}
    {{- $public := list (dict "ipBlock" (dict "cidr" "0.0.0.0/0" "except" $private)) (dict "ipBlock" (dict "cidr" "2000::/3")) }}
    {{- $usual := include "quoth.isDev" $ | empty | ternary (dict "to" $public "ports" (list (dict "port" 443))) (dict "to" $anyone) }}
    {{- range $global.networkPolicy.sourceEgress | default (list $usual) }}
    - {{ toJson . }}
    {{- end }}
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
metadata: {{ include "quoth.metadata" (list . "query" (dict "name" "quoth-sealed")) }}
spec:
  podSelector:
    matchLabels: {{ include "quoth.selector" "query" }}
    matchExpressions: [{key: quoth.internal/sealed-replica, operator: Exists}]
  policyTypes: [Egress]
  egress: [{ports: [{port: 7879}], to: [{ipBlock: {cidr: 0.0.0.0/0}}]}]
{{- end }}
