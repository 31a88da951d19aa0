{{- /* The chart renders no secret, so that it gives the same bytes each time. This Job makes those that are missing. */}}
{{- $global := .Values.global }}
{{- $arguments := list "setup" }}
{{- $reads := list "quoth-log-keys" }}
{{- $copies := list }}
{{- if $global.keylime.bundled }}
  {{- $arguments = append $arguments "--keylime" }}
  {{- $reads = append $reads "quoth-keylime-tls" }}
  {{- $copies = append $copies "quoth-keylime-ca" }}
{{- end }}
{{- if $global.quota.bundled }}{{ $arguments = append $arguments "--valkey" }}{{ end }}
{{- if $global.store.bundled }}{{ $arguments = append $arguments "--store" }}{{ end }}
{{- range $global.image.pullSecrets }}
  {{- $arguments = append $arguments (printf "--pull-secret=%s=%s" .name (include "quoth.pullSecretCopy" .name)) }}
  {{- $reads = append $reads .name }}
  {{- $copies = append $copies (include "quoth.pullSecretCopy" .name) }}
{{- end }}
{{- if include "quoth.isDev" . }}
  {{- $arguments = append $arguments (print "--dev-url=" .Values.dev.url) }}
  {{- if not (or .Values.gateway.tlsSecret .Values.gateway.certManager.enabled) }}{{ $arguments = append $arguments "--dev-tls" }}{{ end }}
  {{- $reads = concat $reads (list "quoth-dev-admin" "quoth-dev-tls" "quoth-dev-tpm-maker") }}
  {{- $copies = append $copies "quoth-tpm-maker" }}
{{- end }}

{{- define "quoth.setupRules" }}
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- define "quoth.setupNodeRules" }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [update]}
{{- end }}
{{- include "quoth.account" (list . "setup" dict) }}
{{- include "quoth.role" (list . "setup" (include "quoth.setupRules" $reads | fromYamlArray)) }}
{{- if $copies }}
  {{- include "quoth.role" (list . "setup" (include "quoth.setupNodeRules" $copies | fromYamlArray) (dict "namespace" (include "quoth.nodeNamespace" .))) }}
{{- end }}

{{- define "quoth.setupPod" }}
{{- include "quoth.controlPod" (list (first .) "setup" dict (dict "automountServiceAccountToken" true)) }}
  restartPolicy: OnFailure
  containers:
    - name: setup
      {{- include "quoth.task" . | nindent 6 }}
      resources: {{ toJson (first .).Values.operator.resources }}
      volumeMounts:
        - {name: settings, mountPath: /etc/quoth-operator}
        - {name: scratch, mountPath: /tmp}
  volumes:
    - {name: settings, configMap: {name: quoth-operator}}
    - {name: scratch, emptyDir: {medium: Memory}}
{{- end }}
{{- $pod := include "quoth.setupPod" (list . $arguments) }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job cannot change, so each upgrade and each new pod gets a new name. */}}
metadata: {{ include "quoth.metadata" (list . "setup" (dict "name" (print "quoth-setup-" (print $pod .Release.Revision | sha256sum | trunc 8)))) }}
spec:
  template:
    {{- $pod | nindent 4 }}
