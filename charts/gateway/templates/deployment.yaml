{{- $tlsSecret := include "quoth.gatewayTLSSecret" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "gateway") }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {{ include "quoth.selector" "gateway" }}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}
  template:
    {{- $defaults := merge (include "quoth.rollsWith" (list . "/settings.yaml") | fromYaml) (include "quoth.spread" "gateway" | fromYaml) }}
    {{- include "quoth.pod" (list . "gateway" .Values $defaults) | nindent 4 }}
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
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /tls}
            {{- end }}
      volumes:
        - {name: settings, configMap: {name: quoth-gateway}}
        {{- if $tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote $tlsSecret }}}}
        {{- end }}
---
{{ include "quoth.budget" (list . "gateway") }}
{{- include "quoth.account" (list . "gateway" .Values) }}
