{{ include "quoth.claim" (list . "valkey") }}
---
# Valkey takes no lock on its files, and only a StatefulSet waits for one pod to end before it starts the next.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{ include "quoth.metadata" (list . "valkey") }}
spec:
  replicas: 1
  serviceName: quoth-valkey
  podManagementPolicy: Parallel
  selector: {matchLabels: {{ include "quoth.selector" "valkey" }}}
  template:
    {{- include "quoth.controlPod" (list . "valkey" .Values dict) | nindent 4 }}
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
        - {{ include "quoth.dataVolume" (list . "valkey") }}
        - {name: secret, secret: {secretName: quoth-valkey}}
---
{{ include "quoth.service" (list . "valkey" (dict "valkey" 6379)) }}
{{- include "quoth.account" (list . "valkey" .Values) }}
