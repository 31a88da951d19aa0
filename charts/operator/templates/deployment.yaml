apiVersion: apps/v1
kind: Deployment
metadata:
  name: quoth-operator
  labels: {{ include "quoth.labels" "operator" }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {{ include "quoth.labels" "operator" }}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "operator" }}
      annotations:
        quoth.internal/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      {{- include "quoth.controlPod" . | nindent 6 }}
      {{- include "quoth.spread" "operator" | nindent 6 }}
      serviceAccountName: quoth-operator
      containers:
        - name: operator
          {{- include "quoth.task" (list . (list "run")) | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 3, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}, periodSeconds: 20, timeoutSeconds: 5}
          volumeMounts:
            - {name: settings, mountPath: /etc/quoth-operator}
            - {name: keylime, mountPath: /etc/quoth-keylime}
            - {name: trust, mountPath: /etc/quoth}
            - {name: state, mountPath: /etc/quoth/client-state}
      volumes:
        - {name: settings, configMap: {name: quoth-operator}}
        - {name: keylime, secret: {secretName: {{ quote .Values.global.keylime.clientSecret }}}}
        - {name: trust, configMap: {name: quoth-trust}}
        - {name: state, emptyDir: {}}
---
{{ include "quoth.service" (list "operator" (dict "discovery" 7882 "metrics" 9090)) }}
---
{{ include "quoth.budget" "operator" }}
