{{ include "quoth.claim" (list "store" .Values.volume) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quoth-store
  labels: {{ include "quoth.labels" "store" }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "quoth.labels" "store" }}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "store" }}
    spec:
      {{- include "quoth.controlPod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: store
          {{- include "quoth.container" . | nindent 10 }}
          command: [/usr/bin/quoth-store]
          args:
            - --listen={{ include "quoth.listen" (list . 7881) }}
            - --dir=/data/shards
            - --token-file=/keys/store.token
            - --read-token-file=/reader/token
            - --config=/etc/quoth/quoth.toml
          resources: {{ toJson .Values.resources }}
          readinessProbe: {httpGet: {path: /healthz, port: 7881}, periodSeconds: 2, timeoutSeconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: keys, mountPath: /keys}
            - {name: reader, mountPath: /reader}
            - {name: trust, mountPath: /etc/quoth}
            - {name: state, mountPath: /etc/quoth/client-state}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: quoth-store}}
        - {name: keys, secret: {secretName: quoth-store-token}}
        - {name: reader, secret: {secretName: quoth-store-reader}}
        - {name: trust, configMap: {name: quoth-trust}}
        - {name: state, emptyDir: {}}
---
{{ include "quoth.service" (list "store" (dict "http-metrics" 7881)) }}
