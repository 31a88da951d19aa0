{{/* These templates are shared with the subcharts. One that needs the context and other arguments takes a list, with the context first. */}}

{{- define "quoth.isDev" -}}
{{- if eq .Values.global.profile "dev" }}true{{ end -}}
{{- end }}

{{/* A component's labels. Takes its name. */}}
{{- define "quoth.labels" -}}
{app.kubernetes.io/name: quoth, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "quoth.imageNamed" -}}
{{- $image := (first .).Values.global.image -}}
{{- printf "%s/%s:%s" (trimSuffix "/" $image.prefix) (last .) $image.tag | trimPrefix "/" -}}
{{- end }}

{{- define "quoth.image" -}}
{{- include "quoth.imageNamed" (list . (include "quoth.isDev" . | empty | ternary "quoth" "quoth-dev")) -}}
{{- end }}

{{/* An address to listen on. Takes a port. */}}
{{- define "quoth.listen" -}}
{{- $address := (first .).Values.global.listenAddress -}}
{{- contains ":" $address | ternary (printf "[%s]" $address) $address }}:{{ last . }}
{{- end }}

{{/* The PCRs that receipts quote, separated by commas. */}}
{{- define "quoth.pcrs" -}}
{{- $tpm := .Values.global.tpm -}}
{{- join "," $tpm.pcrs | default ($tpm.dynamicLaunch | ternary "17,18,19" "0,2,4,7,9,11,12,13") -}}
{{- end }}

{{/* The command that the operator gives attesters, and that the admission policy demands. */}}
{{- define "quoth.attesterCommand" -}}
{{- $launch := .Values.global.tpm.dynamicLaunch | ternary "--dynamic-launch" "" -}}
{{- list "/usr/bin/quoth-attester" "--socket=/run/quoth/attester" (print "--pcrs=" (include "quoth.pcrs" .)) $launch | compact | toJson -}}
{{- end }}

{{/* The fields of a pod that passes the restricted Pod Security level. */}}
{{- define "quoth.pod" -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.global.image.pullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The fields of a restricted pod that holds a key, and so runs on the control nodes. */}}
{{- define "quoth.controlPod" -}}
{{ include "quoth.pod" . }}
nodeSelector: {{ toJson .Values.global.control.nodeSelector }}
tolerations: {{ toJson .Values.global.control.tolerations }}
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

{{/* A component's Service. Takes its name, and a dictionary of its ports. */}}
{{- define "quoth.service" -}}
apiVersion: v1
kind: Service
metadata:
  name: quoth-{{ first . }}
  labels: {{ include "quoth.labels" (first .) }}
spec:
  selector: {{ include "quoth.labels" (first .) }}
  ports:
    {{- range $name, $port := last . }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
{{- end }}

{{/* Spreads a component's pods over the nodes. Takes its name. */}}
{{- define "quoth.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {{ include "quoth.labels" . }}}
    matchLabelKeys: [pod-template-hash]
{{- end }}

{{/* A component's disruption budget. Takes its name. */}}
{{- define "quoth.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quoth-{{ . }}
  labels: {{ include "quoth.labels" . }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ include "quoth.labels" . }}}
{{- end }}

{{/* A claim that outlives the release. Takes a component's name and its `volume`. */}}
{{- define "quoth.claim" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: quoth-{{ first . }}
  labels: {{ include "quoth.labels" (first .) }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ (last .).size | quote }}}}
  {{- if kindIs "string" (last .).storageClass }}
  storageClassName: {{ (last .).storageClass | quote }}
  {{- end }}
{{- end }}

{{/* The operator's image, run with its settings. Takes the command's arguments. */}}
{{- define "quoth.task" -}}
{{ include "quoth.container" (first .) }}
command: {{ prepend (last .) "/usr/bin/quoth-operator" | toJson }}
{{- end }}

{{/* A service account with rights in the release's namespace. Takes a component's name, rules and annotations. */}}
{{- define "quoth.account" -}}
{{- $name := printf "quoth-%s" (first .) }}
{{- $metadata := dict "name" $name "labels" (include "quoth.labels" (first .) | fromYaml) "annotations" (last .) | toJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules: {{ index . 1 | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}}]
{{- end }}
