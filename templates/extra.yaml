{{- if include "quoth.isDev" . }}
apiVersion: quoth.internal/v1
kind: AttestedNodePool
metadata: {{ include "quoth.metadata" (list . "node-agent" (dict "name" "dev")) }}
spec:
  nodeSelector: {{ (index .Values "node-agent").nodeSelector | default (dict "kubernetes.io/os" "linux") | toJson }}
{{- end }}
{{- range .Values.extraObjects }}
---
{{ tpl (kindIs "string" . | ternary . (toYaml .)) $ }}
{{- end }}
