{{- if include "quoth.isDev" . }}
{{- $folder := include "quoth.softwareTPMFolder" . }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{ include "quoth.nodeMetadata" (list . "software-tpm") }}
spec:
  selector: {matchLabels: {{ include "quoth.selector" "software-tpm" }}}
  template:
    {{- include "quoth.nodePod" (list . "software-tpm") | nindent 4 }}
      terminationGracePeriodSeconds: 5
      containers:
        - name: swtpm
          {{- include "quoth.tpmContainer" . | nindent 10 }}
          command: [/usr/bin/quoth-node-agent, software-tpm, --state=/state, --maker=/maker, --socket={{ $folder }}/socket]
          volumeMounts:
            - {name: socket, mountPath: {{ $folder }}}
            - {name: state, mountPath: /state}
            - {name: maker, mountPath: /maker}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: socket, hostPath: {path: {{ $folder }}, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/quoth-tpm, type: DirectoryOrCreate}}
        - {name: maker, secret: {secretName: quoth-tpm-maker}}
        - {name: scratch, emptyDir: {}}
{{- end }}
