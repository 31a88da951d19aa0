apiVersion: apps/v1
kind: Deployment
metadata: {{ include "quoth.metadata" (list . "keylime") }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "quoth.selector" "keylime" }}}
  template:
    {{- include "quoth.controlPod" (list . "keylime" .Values (include "quoth.rollsWith" (list . "/settings.yaml") | fromYaml)) | nindent 4 }}
      terminationGracePeriodSeconds: 5
      containers:
        - name: verifier
          {{- include "quoth.containerOf" (list . (include "quoth.imageNamed" (list . "quoth-keylime" .Values.image.digest))) | nindent 10 }}
          command: [/usr/bin/python3, -m, keylime.cmd.verifier]
          env:
            - {name: KEYLIME_DIR, value: /data}
            - {name: KEYLIME_VERIFIER_CONFIG, value: /etc/keylime/verifier.conf}
            - {name: KEYLIME_LOGGING_CONFIG, value: /etc/keylime/logging.conf}
          resources: {{ toJson .Values.resources }}
          # In push mode the verifier has no page that answers a probe.
          startupProbe: {tcpSocket: {port: 8881}, periodSeconds: 2, failureThreshold: 150}
          volumeMounts:
            - {name: settings, mountPath: /etc/keylime}
            - {name: tls, mountPath: /tls}
            - {name: verifier, mountPath: /data}
            - {name: verifier, mountPath: /tmp, subPath: tmp}
            - {name: verifier, mountPath: /var/run/keylime, subPath: run}
      volumes:
        - {name: settings, configMap: {name: quoth-keylime}}
        - name: tls
          secret:
            secretName: quoth-keylime-tls
            items: [{key: ca.crt, path: ca.crt}, {key: server.crt, path: tls.crt}, {key: server.key, path: tls.key}]
        # Nothing here needs keeping, since the operator adds the agents again.
        # The database grows with every quote, so the size limit gets the pod evicted and replaced now and then.
        - {name: verifier, emptyDir: {sizeLimit: 1Gi}}
---
{{ include "quoth.service" (list . "keylime" (dict "verifier" 8881)) }}
{{- include "quoth.account" (list . "keylime" .Values) }}
