{{- /* The witness prefers another node than the log's, since root on a node can read the keys of all its pods. */}}
{{- define "quoth.awayFromLog" -}}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {{ include "quoth.selector" "log" }}}
{{- end }}
{{ include "quoth.claim" (list . "witness") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "witness") }}
spec:
  replicas: 1
  # Only one witness may use the volume at a time. The log retries until the new pod is up.
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "quoth.selector" "witness" }}}
  template:
    {{- include "quoth.controlPod" (list . "witness" .Values (include "quoth.awayFromLog" . | fromYaml)) | nindent 4 }}
      containers:
        - name: witness
          {{- include "quoth.container" . | nindent 10 }}
          command: [/usr/bin/quoth-witness]
          args:
            - --listen={{ include "quoth.listen" (list . 7884) }}
            - --dir=/data/witness
            - --key=/keys/witness.key
            - --log-key=$(LOG_KEY)
            - --root-key=$(ROOT_KEY)
            - --memory-mib=$(MEMORY_MIB)
          env:
            - {name: LOG_KEY, valueFrom: {configMapKeyRef: {name: quoth-witnesses, key: log-key}}}
            - {name: ROOT_KEY, valueFrom: {configMapKeyRef: {name: quoth-trust, key: root-key}}}
            - {name: MEMORY_MIB, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
          resources: {{ toJson .Values.resources }}
          readinessProbe: {httpGet: {path: /healthz, port: 7884}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 10}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: key, mountPath: /keys}
      volumes:
        - {{ include "quoth.dataVolume" (list . "witness") }}
        - {name: key, secret: {secretName: quoth-witness-key}}
---
{{ include "quoth.service" (list . "witness" (dict "http" 7884)) }}
{{- include "quoth.account" (list . "witness" .Values) }}
