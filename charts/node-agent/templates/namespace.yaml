apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.global.nodeNamespace }}
  labels:
    app.kubernetes.io/name: quoth
    pod-security.kubernetes.io/enforce: privileged
