{{/* The folder on each node that holds the software TPM's socket, in the dev profile. */}}
{{- define "quoth.softwareTPMFolder" -}}
/run/quoth-tpm
{{- end }}

{{/* The metadata of an object in the agent's namespace. Takes a component's name. */}}
{{- define "quoth.nodeMetadata" -}}
{{ include "quoth.metadata" (append . (dict "namespace" (include "quoth.nodeNamespace" (first .)))) }}
{{- end }}

{{/* As quoth.pod, for root on each of the release's nodes. Takes a component's name. */}}
{{- define "quoth.nodePod" -}}
{{- $root := first . }}
{{- $defaults := dict "serviceAccountName" "quoth-node-agent" "priorityClassName" "system-node-critical" "imagePullSecrets" list }}
{{- range $root.Values.global.image.pullSecrets }}
  {{- $_ := set $defaults "imagePullSecrets" (append $defaults.imagePullSecrets (dict "name" (include "quoth.pullSecretCopy" .name))) }}
{{- end }}
{{- $_ := set $defaults "securityContext" (dict "runAsUser" 0 "runAsGroup" 0 "seccompProfile" (dict "type" "RuntimeDefault")) }}
{{- if not $root.Values.nodeSelector }}
  {{- $_ := set $defaults "nodeSelector" (dict (include "quoth.nodeLabel" (list $root "member")) "true") }}
  {{- $_ := set $defaults "tolerations" (list (dict "operator" "Exists")) }}
{{- end }}
{{- include "quoth.pod" (list $root (last .) $root.Values $defaults) }}
{{- end }}

{{/* Only a privileged container can open a device that no plugin has given it. A socket takes no privilege. */}}
{{- define "quoth.tpmContainer" -}}
{{- $container := include "quoth.container" . | fromYaml }}
{{- if not (include "quoth.isDev" .) }}
  {{- $_ := set $container "securityContext" (dict "privileged" true "readOnlyRootFilesystem" true) }}
{{- end }}
{{- toYaml $container }}
resources: {{ toJson .Values.resources }}
{{- end }}
