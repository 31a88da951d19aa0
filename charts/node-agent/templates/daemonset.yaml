{{- $global := .Values.global }}
{{- $isDev := eq $global.profile "dev" }}
{{- $tpm := $isDev | ternary (print (include "quoth.softwareTPMFolder" .) "/socket") $global.tpm.device }}
{{- /* A software TPM makes a new socket each time that it starts, so its whole folder is mounted. */}}
{{- $isSocket := not (hasPrefix "/dev/" $tpm) }}
{{- $mounted := $isSocket | ternary (dir $tpm) $tpm }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{ include "quoth.nodeMetadata" (list . "node-agent") }}
spec:
  selector: {matchLabels: {{ include "quoth.selector" "node-agent" }}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  template:
    {{- include "quoth.nodePod" (list . "node-agent") | nindent 4 }}
      initContainers:
        # An attester with no server. It makes the key that the node's attesters share, and answers enrolment.
        - name: enroller
          {{- include "quoth.tpmContainer" . | nindent 10 }}
          restartPolicy: Always
          command: {{ include "quoth.attesterCommand" . }}
          args:
            - --enroll-listen={{ include "quoth.listen" (list . 7879) }}
            - --tcti=device:{{ if $isSocket }}path={{ end }}{{ $tpm }}
            - --event-log=/run/security/tpm0/binary_bios_measurements
          startupProbe: {tcpSocket: {port: 7879}, periodSeconds: 1, failureThreshold: 120}
          volumeMounts:
            - {name: tpm, mountPath: {{ quote $mounted }}}
            - {name: socket, mountPath: /run/quoth}
            {{- if $isSocket }}
            - {name: listening, mountPath: /run/listening}
            {{- end }}
            {{- if not $isDev }}
            - {name: security, mountPath: /run/security, readOnly: true}
            {{- end }}
      containers:
        - name: agent
          {{- include "quoth.tpmContainer" . | nindent 10 }}
          command: [/usr/bin/quoth-node-agent]
          args:
            - --node=$(NODE)
            - --tpm={{ $tpm }}
            - --resource={{ include "quoth.tpmResource" . }}
            - {{ print "--verifier=" ($global.keylime.verifier | replace "//quoth-keylime:" (printf "//quoth-keylime.%s.svc:" .Release.Namespace)) | quote }}
            - --keylime-ca=/etc/quoth-keylime/ca.crt
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          readinessProbe: {httpGet: {path: /metrics, port: 9090}, periodSeconds: 3, timeoutSeconds: 5}
          volumeMounts:
            - {name: tpm, mountPath: {{ quote $mounted }}}
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: keylime, mountPath: /etc/quoth-keylime}
      volumes:
        - {name: tpm, hostPath: {path: {{ quote $mounted }}, type: {{ $isSocket | ternary "DirectoryOrCreate" "CharDevice" }}}}
        {{- if $isSocket }}
        # This volume keeps the pod from starting until the software TPM listens.
        - {name: listening, hostPath: {path: {{ $tpm }}, type: Socket}}
        {{- end }}
        {{- if not $isDev }}
        - {name: security, hostPath: {path: /sys/kernel/security, type: Directory}}
        {{- end }}
        - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
        {{- if $global.keylime.bundled }}
        - {name: keylime, secret: {secretName: quoth-keylime-ca}}
        {{- else }}
        - {name: keylime, configMap: {name: quoth-keylime-authority}}
        {{- end }}
        - {name: socket, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {{ include "quoth.nodeMetadata" (list . "node-agent") }}
spec:
  clusterIP: None
  selector: {{ include "quoth.selector" "node-agent" }}
  ports: [{name: metrics, port: 9090}]
{{- if not $global.keylime.bundled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "quoth.nodeMetadata" (list . "keylime-authority") }}
data:
  ca.crt: {{ quote $global.keylime.authority }}
{{- end }}
