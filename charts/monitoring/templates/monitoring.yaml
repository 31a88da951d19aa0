{{- $labels := merge (include "quoth.labels" "monitoring" | fromYaml) .Values.labels }}
{{- if .Values.prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: quoth
  labels: {{ toJson $labels }}
spec:
  namespaceSelector: {matchNames: [{{ quote .Release.Namespace }}, {{ quote .Values.global.nodeNamespace }}]}
  selector: {matchLabels: {app.kubernetes.io/name: quoth}}
  endpoints: [{port: metrics}, {port: http-metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quoth
  labels: {{ toJson $labels }}
spec: {{ .Files.Get "files/alerts.yaml" | fromYaml | toJson }}
{{- end }}
{{- if .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: quoth-dashboard
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  quoth.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
