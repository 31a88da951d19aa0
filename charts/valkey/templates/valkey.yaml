{{ include "quoth.claim" (list "valkey" .Values.volume) }}
---
# Valkey takes no lock on its files, and only a StatefulSet waits for one pod to end before it starts the next.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: quoth-valkey
  labels: {{ include "quoth.labels" "valkey" }}
spec:
  replicas: 1
  serviceName: quoth-valkey
  podManagementPolicy: Parallel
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
          # When its memory is full, Valkey refuses writes, since evicting a count would reset someone's quota.
          command: [valkey-server, /secret/valkey.conf, --dir, /data, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory, 192mb, --maxmemory-policy, noeviction]
          resources: {{ toJson .Values.resources }}
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 3}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /secret}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: quoth-valkey}}
        - {name: secret, secret: {secretName: quoth-quota}}
---
{{ include "quoth.service" (list "valkey" (dict "valkey" 6379)) }}
