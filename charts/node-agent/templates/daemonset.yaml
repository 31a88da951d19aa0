{{- $global := .Values.global }}
{{- $isDev := eq $global.profile "dev" }}
{{- $mounted := $isDev | ternary (include "quoth.softwareTPMFolder" .) $global.tpm.device }}
{{- $tpm := $isDev | ternary (print $mounted "/socket") $mounted }}
{{- $inRelease := printf "//quoth-keylime.%s.svc:" .Release.Namespace }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: quoth-node-agent
  namespace: {{ $global.nodeNamespace }}
  labels: {{ include "quoth.labels" "node-agent" }}
spec:
  selector: {matchLabels: {{ include "quoth.labels" "node-agent" }}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "node-agent" }}
    spec:
      {{- include "quoth.nodePod" . | nindent 6 }}
      priorityClassName: system-node-critical
      initContainers:
        # An attester with no server. It makes the key that the node's attesters share, and answers enrolment.
        - name: enroller
          {{- include "quoth.tpmContainer" . | nindent 10 }}
          restartPolicy: Always
          command: {{ include "quoth.attesterCommand" . }}
          args: ["--enroll-listen={{ include "quoth.listen" (list . 7879) }}", "--tcti=device:{{ if $isDev }}path={{ end }}{{ $tpm }}"]
          startupProbe: {tcpSocket: {port: 7879}, periodSeconds: 1, failureThreshold: 120}
          volumeMounts:
            - {name: tpm, mountPath: {{ quote $mounted }}}
            - {name: socket, mountPath: /run/quoth}
            {{- if $isDev }}
            - {name: listening, mountPath: /run/listening}
            {{- end }}
      containers:
        - name: agent
          {{- include "quoth.tpmContainer" . | nindent 10 }}
          command: [/usr/bin/quoth-node-agent]
          args:
            - --node=$(NODE)
            - {{ print "--tpm=" $tpm | quote }}
            - --allow-software-tpm={{ $isDev }}
            - {{ print "--verifier=" ($global.keylime.verifier | replace "//quoth-keylime:" $inRelease) | quote }}
            - {{ print "--registrar=" ($global.keylime.registrar | replace "//quoth-keylime:" $inRelease) | quote }}
            - --keylime-ca=/etc/quoth-keylime/ca.crt
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          readinessProbe: {httpGet: {path: /metrics, port: 9090}, periodSeconds: 3, timeoutSeconds: 5}
          volumeMounts:
            - {name: tpm, mountPath: {{ quote $mounted }}}
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: keylime, mountPath: /etc/quoth-keylime}
      volumes:
        - {name: tpm, hostPath: {path: {{ quote $mounted }}, type: {{ $isDev | ternary "DirectoryOrCreate" "CharDevice" }}}}
        {{- if $isDev }}
        # This volume keeps the pod from starting until the software TPM listens.
        - {name: listening, hostPath: {path: {{ $tpm }}, type: Socket}}
        {{- end }}
        - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
        - {name: keylime, configMap: {name: quoth-keylime-authority}}
        - {name: socket, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: quoth-node-agent
  namespace: {{ $global.nodeNamespace }}
  labels: {{ include "quoth.labels" "node-agent" }}
spec:
  clusterIP: None
  selector: {{ include "quoth.labels" "node-agent" }}
  ports: [{name: metrics, port: 9090}]
