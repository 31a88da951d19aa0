apiVersion: apps/v1
kind: Deployment
metadata:
  name: quoth-valkey
  labels: {{ include "quoth.labels" "valkey" }}
spec:
  replicas: 1
  selector: {matchLabels: {{ include "quoth.labels" "valkey" }}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "valkey" }}
    spec:
      {{- include "quoth.controlPod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: valkey
          {{- include "quoth.containerOf" (list . .Values.image) | nindent 10 }}
          # When it is full it refuses, since dropping a count would reset someone's quota.
          command: [valkey-server, /secret/valkey.conf, --dir, /data, --appendonly, "yes", --save, "", --maxmemory, 192mb, --maxmemory-policy, noeviction]
          resources: {{ toJson .Values.resources }}
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 3}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /secret}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: secret, secret: {secretName: quoth-quota}}
---
{{ include "quoth.service" (list "valkey" (dict "valkey" 6379)) }}
