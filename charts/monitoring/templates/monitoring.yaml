{{- $metadata := include "quoth.metadata" (list . "monitoring" (dict "name" "quoth" "labels" .Values.labels)) }}
{{- if .Values.prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ $metadata }}
spec:
  namespaceSelector: {matchNames: [{{ quote .Release.Namespace }}, {{ include "quoth.nodeNamespace" . | quote }}]}
  selector: {matchLabels: {app.kubernetes.io/name: quoth}}
  endpoints: [{port: metrics}, {port: http-metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ $metadata }}
spec: {{ .Files.Get "files/alerts.yaml" | fromYaml | toJson }}
{{- end }}
{{- if .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" "quoth-dashboard" "labels" (dict "grafana_dashboard" "1")) (fromJson $metadata) | toJson }}
data:
  quoth.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
