{{ include "quoth.claim" (list . "store") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "store") }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "quoth.selector" "store" }}}
  template:
    {{- include "quoth.controlPod" (list . "store" .Values dict) | nindent 4 }}
      containers:
        - name: store
          {{- include "quoth.container" . | nindent 10 }}
          command: [/usr/bin/quoth-store]
          args:
            - --listen={{ include "quoth.listen" (list . 7881) }}
            - --dir=/data/shards
            - --token-file=/keys/store.token
            - --read-token-file=/reader/token
            - --prune-token-file=/pruner/token
            - --config=/etc/quoth/quoth.toml
          resources: {{ toJson .Values.resources }}
          readinessProbe: {httpGet: {path: /healthz, port: 7881}, periodSeconds: 2, timeoutSeconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: keys, mountPath: /keys}
            - {name: reader, mountPath: /reader}
            - {name: pruner, mountPath: /pruner}
            - {name: trust, mountPath: /etc/quoth}
            - {name: state, mountPath: /etc/quoth/client-state}
      volumes:
        - {{ include "quoth.dataVolume" (list . "store") }}
        - {name: keys, secret: {secretName: quoth-store-token}}
        - {name: reader, secret: {secretName: quoth-store-reader}}
        - {name: pruner, secret: {secretName: quoth-store-pruner}}
        - {name: trust, configMap: {name: quoth-trust}}
        - {name: state, emptyDir: {}}
---
{{ include "quoth.service" (list . "store" (dict "http-metrics" 7881)) }}
{{- include "quoth.account" (list . "store" .Values) }}
