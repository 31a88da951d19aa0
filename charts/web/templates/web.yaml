apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "web") }}
spec:
  replicas: 1
  selector: {matchLabels: {{ include "quoth.selector" "web" }}}
  template:
    {{- include "quoth.controlPod" (list . "web" .Values dict) | nindent 4 }}
      containers:
        - name: web
          {{- include "quoth.container" . | nindent 10 }}
          command: [/usr/bin/quoth, --config, /etc/quoth/quoth.toml, web, --behind-gateway, --listen, {{ include "quoth.listen" (list . 7883) | quote }}]
          resources: {{ toJson .Values.resources }}
          readinessProbe: {httpGet: {path: /healthz, port: 7883}, periodSeconds: 3, timeoutSeconds: 5}
          volumeMounts:
            - {name: trust, mountPath: /etc/quoth}
      volumes:
        - {name: trust, configMap: {name: quoth-trust}}
---
{{ include "quoth.service" (list . "web" (dict "http" 7883)) }}
{{- include "quoth.account" (list . "web" .Values) }}
