apiVersion: apps/v1
kind: Deployment
metadata:
  name: quoth-gateway
  labels: {{ include "quoth.labels" "gateway" }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {{ include "quoth.labels" "gateway" }}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "gateway" }}
      annotations:
        quoth.internal/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      {{- include "quoth.pod" . | nindent 6 }}
      {{- include "quoth.spread" "gateway" | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: envoy
          {{- include "quoth.containerOf" (list . .Values.image) | nindent 10 }}
          command: [/usr/local/bin/envoy, --config-path, /etc/envoy/envoy.yaml, --disable-hot-restart, --log-level, warn, --concurrency, {{ quote .Values.workers }}]
          resources: {{ toJson .Values.resources }}
          readinessProbe: {httpGet: {path: /ready, port: 9090}, periodSeconds: 2, timeoutSeconds: 5}
          # Wait until the Service has stopped sending new connections. Clients retry any calls that are cut off after that.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts:
            - {name: settings, mountPath: /etc/envoy}
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: settings, configMap: {name: quoth-gateway}}
        - {name: tls, secret: {secretName: {{ default "quoth-dev-tls" .Values.tlsSecret | quote }}}}
---
{{- $service := .Values.service }}
apiVersion: v1
kind: Service
metadata:
  name: quoth-gateway
  labels: {{ include "quoth.labels" "gateway" }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  # This preserves the caller's address, which a quota may use as the identity.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{ include "quoth.labels" "gateway" }}
  ports:
    - {name: https, port: {{ $service.port }}, targetPort: 8443{{ with $service.nodePort }}, nodePort: {{ . }}{{ end }}}
---
apiVersion: v1
kind: Service
metadata:
  name: quoth-gateway-internal
  labels: {{ include "quoth.labels" "gateway" }}
spec:
  selector: {{ include "quoth.labels" "gateway" }}
  ports:
    - {name: http, port: 8080}
    - {name: metrics, port: 9090}
---
{{ include "quoth.budget" "gateway" }}
