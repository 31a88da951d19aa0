{{/*
A pod's metadata and the start of its spec, which passes the restricted Pod Security level. Takes a component's name, its values,
and its own defaults for the fields of a spec, with `annotations` among them.
*/}}
{{- define "quoth.pod" -}}
{{- $root := first . }}
{{- /* A value that is set to null is missing here. */}}
{{- $global := merge (deepCopy $root.Values.global) (dict "commonLabels" dict "podLabels" dict "podAnnotations" dict "podSecurityContext" dict) }}
{{- $component := index . 1 }}
{{- $values := index . 2 | default dict | toJson | fromJson }}
{{- $defaults := deepCopy (last .) }}
{{- $security := dict "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- /* OpenShift gives each namespace its own IDs, and refuses any others. */}}
{{- if not (include "quoth.isOpenShift" $root) }}
  {{- $_ := merge $security (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) }}
{{- end }}
{{- $spec := dict "serviceAccountName" (print "quoth-" $component) "automountServiceAccountToken" false "enableServiceLinks" false }}
{{- $_ := set $spec "imagePullSecrets" $global.image.pullSecrets }}
{{- $_ := set $spec "securityContext" (mergeOverwrite $security $global.podSecurityContext) }}
{{- with $global.priorityClassName }}{{ $_ := set $spec "priorityClassName" . }}{{ end }}
{{- range $field, $value := omit $defaults "annotations" }}{{ $_ := set $spec $field $value }}{{ end }}
{{- range $field := list "affinity" "priorityClassName" "topologySpreadConstraints" }}
  {{- with get $values $field }}{{ $_ := set $spec $field . }}{{ end }}
{{- end }}
{{- /* These two add to the default, so that a component's values cannot take a key off the control nodes. */}}
{{- $_ := set $spec "tolerations" (concat (default list $defaults.tolerations) (default list $values.tolerations) | default list) }}
{{- $_ := set $spec "nodeSelector" (merge dict (default dict $defaults.nodeSelector) (default dict $values.nodeSelector)) }}
{{- /* AKS would send calls to the chart's own Services through the cluster's HTTP proxy. */}}
{{- $noProxy := dict "kubernetes.azure.com/no-http-proxy-vars" "true" -}}
metadata:
  labels: {{ merge (include "quoth.selector" $component | fromYaml) (default dict $values.podLabels) $global.podLabels $global.commonLabels | toJson }}
  annotations: {{ merge dict (default dict $defaults.annotations) (default dict $values.podAnnotations) $global.podAnnotations $noProxy | toJson }}
spec:
  {{- range $field, $value := $spec }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
{{- end }}

{{/* As quoth.pod, for a pod that runs on the control nodes. */}}
{{- define "quoth.controlPod" -}}
{{- include "quoth.pod" (append (initial .) (merge dict (last .) (first .).Values.global.control)) }}
{{- end }}

{{/* A default that spreads a component's pods over the nodes. Takes its name. */}}
{{- define "quoth.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {{ include "quoth.selector" . }}}
    matchLabelKeys: [pod-template-hash]
{{- end }}

{{/* A default that replaces the pods when their settings change. Takes the path of the settings' template. */}}
{{- define "quoth.rollsWith" -}}
annotations: {quoth.internal/settings: {{ include (print (first .).Template.BasePath (last .)) (first .) | sha256sum | quote }}}
{{- end }}

{{/* The fields of a container with no privilege. Takes its image. */}}
{{- define "quoth.containerOf" -}}
image: {{ last . | quote }}
imagePullPolicy: {{ (first .).Values.global.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "quoth.container" -}}
{{ include "quoth.containerOf" (list . (include "quoth.image" .)) }}
{{- end }}

{{/* The operator's image, run with its settings. Takes the command's arguments. */}}
{{- define "quoth.task" -}}
{{ include "quoth.container" (first .) }}
command: {{ prepend (last .) "/usr/bin/quoth-operator" | toJson }}
{{- end }}

{{/* The name of a pull secret's copy in the node agent's namespace. Takes the secret's name. */}}
{{- define "quoth.pullSecretCopy" -}}
quoth-pull-{{ . }}
{{- end }}
