{{/* These templates are shared with the subcharts. One that needs the context and other arguments takes a list, with the context first. */}}

{{- define "quoth.isDev" -}}
{{- if eq .Values.global.profile "dev" }}true{{ end -}}
{{- end }}

{{- define "quoth.isOpenShift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end -}}
{{- end }}

{{/* Starts every name that the whole cluster shares, so that each namespace can hold a release. */}}
{{- define "quoth.prefix" -}}
{{- eq "quoth" .Release.Namespace | ternary "" "quoth-" }}{{ .Release.Namespace -}}
{{- end }}

{{- define "quoth.nodeNamespace" -}}
{{- .Values.global.nodeNamespace | default (print (include "quoth.prefix" .) "-node") -}}
{{- end }}

{{/* What the node agent offers to the kubelet. */}}
{{- define "quoth.tpmResource" -}}
{{- include "quoth.prefix" . }}.internal/tpm
{{- end }}

{{/* A label that the operator gives to nodes, and that no kubelet can set. Takes its last word. */}}
{{- define "quoth.nodeLabel" -}}
{{- include "quoth.prefix" (first .) }}.node-restriction.kubernetes.io/{{ last . -}}
{{- end }}

{{/* The labels that select a component. Takes its name. */}}
{{- define "quoth.selector" -}}
{app.kubernetes.io/name: quoth, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{/* All the labels of a component's objects. Takes its name. */}}
{{- define "quoth.labels" -}}
{{- merge (include "quoth.selector" (last .) | fromYaml) (default dict (first .).Values.global.commonLabels) | toJson -}}
{{- end }}

{{/* The metadata of the object quoth-COMPONENT. Takes the component, and optionally other metadata, which wins. */}}
{{- define "quoth.metadata" -}}
{{- $component := index . 1 }}
{{- $usual := dict "name" (print "quoth-" $component) "namespace" (first .).Release.Namespace }}
{{- $_ := set $usual "labels" (include "quoth.labels" (list (first .) $component) | fromJson) }}
{{- $_ := set $usual "annotations" (default dict (first .).Values.global.commonAnnotations | deepCopy) }}
{{- mergeOverwrite $usual (append . dict | rest | rest | first) | toJson -}}
{{- end }}

{{/* The metadata of an object that has no namespace. Takes the end of its name. */}}
{{- define "quoth.clusterMetadata" -}}
{{- $name := printf "%s-%s" (include "quoth.prefix" (first .)) (last .) }}
{{- omit (include "quoth.metadata" (list (first .) "operator" (dict "name" $name)) | fromJson) "namespace" | toJson -}}
{{- end }}

{{/* An image of Quoth's own. Takes its name and its digest. */}}
{{- define "quoth.imageNamed" -}}
{{- $image := (first .).Values.global.image -}}
{{- printf "%s/%s:%s@%s" (trimSuffix "/" $image.prefix) (index . 1) $image.tag (last . | default "") | trimPrefix "/" | trimSuffix "@" -}}
{{- end }}

{{- define "quoth.image" -}}
{{- include "quoth.imageNamed" (list . (include "quoth.isDev" . | empty | ternary "quoth" "quoth-dev") .Values.global.image.digest) -}}
{{- end }}

{{/* An address to listen on. Takes a port. */}}
{{- define "quoth.listen" -}}
{{- $address := (first .).Values.global.listenAddress -}}
{{- contains ":" $address | ternary (printf "[%s]" $address) $address }}:{{ last . }}
{{- end }}

{{/* The command that the operator gives attesters, and that the admission policy demands. */}}
{{- define "quoth.attesterCommand" -}}
{{- $tpm := .Values.global.tpm -}}
{{- $pcrs := empty $tpm.pcrs | ternary "" (print "--pcrs=" (join "," $tpm.pcrs)) -}}
{{- list "/usr/bin/quoth-attester" "--socket=/run/quoth/attester" $pcrs ($tpm.dynamicLaunch | ternary "--dynamic-launch" "") | compact | toJson -}}
{{- end }}

{{/* A component's Service. Takes its name, and a dictionary of its ports. */}}
{{- define "quoth.service" -}}
apiVersion: v1
kind: Service
metadata: {{ include "quoth.metadata" (initial .) }}
spec:
  selector: {{ include "quoth.selector" (index . 1) }}
  ports:
    {{- range $name, $port := last . }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
{{- end }}

{{/* A component's disruption budget. Takes its name. */}}
{{- define "quoth.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "quoth.metadata" . }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ include "quoth.selector" (last .) }}}
{{- end }}

{{/* A subchart's claim, which outlives the release. Takes its name. */}}
{{- define "quoth.claim" -}}
{{- $volume := (first .).Values.volume }}
{{- if not $volume.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{ include "quoth.metadata" (append . (dict "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"))) }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $volume.size }}}}
  {{- if kindIs "string" $volume.storageClass }}
  storageClassName: {{ quote $volume.storageClass }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The volume `data`, from a subchart's claim. Takes its name. */}}
{{- define "quoth.dataVolume" -}}
{name: data, persistentVolumeClaim: {claimName: {{ (first .).Values.volume.existingClaim | default (print "quoth-" (last .)) | quote }}}}
{{- end }}

{{/* A component's service account. Takes its name, its values, and optionally other metadata. */}}
{{- define "quoth.account" }}
---
apiVersion: v1
kind: ServiceAccount
{{- $annotations := dict "annotations" (dig "serviceAccount" "annotations" dict (index . 2 | default dict | toJson | fromJson)) }}
metadata: {{ include "quoth.metadata" (list (first .) (index . 1) (merge $annotations (index (append . dict) 3))) }}
{{- end }}

{{/* Rights for a component's service account in the release's namespace. Takes its name, the rules, and optionally other metadata, such as the namespace in which they hold. */}}
{{- define "quoth.role" }}
{{- $name := print "quoth-" (index . 1) }}
{{- $metadata := include "quoth.metadata" (list (first .) (index . 1) (index (append . dict) 3)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules: {{ index . 2 | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote (first .).Release.Namespace }}}]
{{- end }}
