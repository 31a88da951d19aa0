{{- if and (include "quoth.isDev" .) (not (lookup "v1" "Secret" .Release.Namespace "quoth-store-token")) }}
{{- $arguments := list "make-dev-keys" "--origin" (printf "quoth.invalid/dev/%s" (randAlphaNum 8 | lower)) "--level" "dev" "--gateway" .Values.dev.url "--no-outside-witness" }}
{{- if not .Values.gateway.tlsSecret }}
  {{- $arguments = concat $arguments (list "--ca-file" "/etc/quoth-tls/ca.crt") }}
{{- end }}
{{- include "quoth.account" (list "dev-keys" (list
  (dict "apiGroups" (list "") "resources" (list "secrets" "configmaps") "verbs" (list "create"))
  (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list "quoth-dev-admin") "verbs" (list "get"))) dict) }}
---
# The Secrets and ConfigMaps that this Job makes do not belong to the release, so they outlive it.
apiVersion: batch/v1
kind: Job
metadata:
  name: quoth-dev-keys-{{ .Release.Revision }}
  labels: {{ include "quoth.labels" "dev-keys" }}
spec:
  template:
    metadata:
      labels: {{ include "quoth.labels" "dev-keys" }}
    spec:
      {{- include "quoth.controlPod" . | nindent 6 }}
      serviceAccountName: quoth-dev-keys
      restartPolicy: OnFailure
      containers:
        - name: keys
          {{- include "quoth.task" (list . $arguments) | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/quoth-operator}
            - {name: tls, mountPath: /etc/quoth-tls}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: quoth-operator}}
        - {name: tls, secret: {secretName: quoth-dev-tls, optional: true, items: [{key: ca.crt, path: ca.crt}]}}
        - {name: scratch, emptyDir: {medium: Memory}}
{{- end }}
