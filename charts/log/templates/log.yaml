{{ include "quoth.claim" (list . "log") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "log") }}
spec:
  replicas: 1
  # Only one server may use the volume at a time. The gateway holds requests while it is replaced.
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "quoth.selector" "log" }}}
  template:
    {{- include "quoth.controlPod" (list . "log" .Values dict) | nindent 4 }}
      containers:
        - name: log
          {{- include "quoth.container" . | nindent 10 }}
          command: [/usr/bin/quoth-log, serve]
          args:
            - --listen={{ include "quoth.listen" (list . 7880) }}
            - --dir=/data/log
            - --key=/keys/log.key
            - --witnesses=/etc/quoth-witnesses/witnesses
            - --root-key=$(ROOT_KEY)
            - --witness-quorum={{ int .Values.quorum }}
            {{- range .Values.witnesses }}
            - {{ print "--witness=" . | replace "$" "$$" | quote }}
            {{- end }}
            {{- /* These are the first grants, which `quoth init --gateway` signed. */}}
            {{- range until 3 }}
            - --first-entry=/etc/quoth/entry-{{ . }}
            {{- end }}
          env:
            - {name: ROOT_KEY, valueFrom: {configMapKeyRef: {name: quoth-trust, key: root-key}}}
          resources: {{ toJson .Values.resources }}
          # This does not use /readyz, since a stale log must stay reachable, so that clients can say what is wrong.
          readinessProbe: {httpGet: {path: /healthz, port: 7880}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 10}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: keys, mountPath: /keys}
            - {name: trust, mountPath: /etc/quoth}
            - {name: witnesses, mountPath: /etc/quoth-witnesses}
      volumes:
        - {{ include "quoth.dataVolume" (list . "log") }}
        - {name: keys, secret: {secretName: quoth-log-keys, items: [{key: log.key, path: log.key}]}}
        - {name: trust, configMap: {name: quoth-trust}}
        - {name: witnesses, configMap: {name: quoth-witnesses}}
---
{{ include "quoth.service" (list . "log" (dict "http-metrics" 7880)) }}
{{- include "quoth.account" (list . "log" .Values) }}
