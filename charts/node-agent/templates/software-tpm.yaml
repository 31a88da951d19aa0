{{- if include "quoth.isDev" . }}
{{- $container := include "quoth.tpmContainer" . | fromYaml }}
{{- /* An upgrade would not restart a real TPM, so the software TPM keeps the image that it was installed with. */}}
{{- with lookup "apps/v1" "DaemonSet" .Values.global.nodeNamespace "quoth-software-tpm" }}
  {{- $_ := set $container "image" (first .spec.template.spec.containers).image }}
{{- end }}
{{- $folder := include "quoth.softwareTPMFolder" . }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: quoth-software-tpm
  namespace: {{ .Values.global.nodeNamespace }}
  labels: {{ include "quoth.labels" "software-tpm" }}
spec:
  selector: {matchLabels: {{ include "quoth.labels" "software-tpm" }}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "software-tpm" }}
    spec:
      {{- include "quoth.nodePod" . | nindent 6 }}
      terminationGracePeriodSeconds: 5
      containers:
        - name: swtpm
          {{- toYaml $container | nindent 10 }}
          command: [/usr/bin/quoth-node-agent, software-tpm, --state=/state, --maker=/maker, --socket={{ $folder }}/socket]
          volumeMounts:
            - {name: socket, mountPath: {{ $folder }}}
            - {name: state, mountPath: /state}
            - {name: maker, mountPath: /maker}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: socket, hostPath: {path: {{ $folder }}, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/quoth-tpm, type: DirectoryOrCreate}}
        - {name: maker, secret: {secretName: quoth-dev-tpm-maker}}
        - {name: scratch, emptyDir: {}}
{{- end }}
