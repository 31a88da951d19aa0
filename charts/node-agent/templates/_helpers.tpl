{{/* The folder on each node that holds the software TPM's socket, in the dev profile. */}}
{{- define "quoth.softwareTPMFolder" -}}
/run/quoth-tpm
{{- end }}

{{- define "quoth.nodePod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.global.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext: {runAsUser: 0, runAsGroup: {{ int64 .Values.global.tpm.group }}, seccompProfile: {type: RuntimeDefault}}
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
