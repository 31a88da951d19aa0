apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "operator") }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector: {matchLabels: {{ include "quoth.selector" "operator" }}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}
  template:
    {{- $defaults := merge (include "quoth.rollsWith" (list . "/operator/settings.yaml") | fromYaml) (include "quoth.spread" "operator" | fromYaml) (dict "automountServiceAccountToken" true) }}
    {{- include "quoth.controlPod" (list . "operator" .Values.operator $defaults) | nindent 4 }}
      containers:
        - name: operator
          {{- include "quoth.task" (list . (list "run")) | nindent 10 }}
          resources: {{ toJson .Values.operator.resources }}
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 3, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}, periodSeconds: 20, timeoutSeconds: 5}
          volumeMounts:
            - {name: settings, mountPath: /etc/quoth-operator}
            - {name: keylime, mountPath: /etc/quoth-keylime}
            - {name: trust, mountPath: /etc/quoth}
            - {name: state, mountPath: /etc/quoth/client-state}
      volumes:
        - {name: settings, configMap: {name: quoth-operator}}
        - name: keylime
          secret:
            secretName: {{ .Values.global.keylime.bundled | ternary "quoth-keylime-tls" .Values.global.keylime.clientSecret | quote }}
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        - {name: trust, configMap: {name: quoth-trust}}
        - {name: state, emptyDir: {}}
---
{{ include "quoth.service" (list . "operator" (dict "discovery" 7882 "metrics" 9090)) }}
---
{{ include "quoth.budget" (list . "operator") }}
{{- include "quoth.account" (list . "operator" .Values.operator) }}
