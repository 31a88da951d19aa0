apiVersion: apps/v1
kind: Deployment
metadata:
  name: quoth-keylime
  labels: {{ include "quoth.labels" "keylime" }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "quoth.labels" "keylime" }}}
  template:
    metadata:
      labels: {{ include "quoth.labels" "keylime" }}
      annotations:
        quoth.internal/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      {{- include "quoth.controlPod" . | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 5
      containers:
        {{- range $service, $port := dict "verifier" 8881 "registrar" 8891 }}
        - name: {{ $service }}
          {{- include "quoth.containerOf" (list $ (include "quoth.imageNamed" (list $ "quoth-keylime"))) | nindent 10 }}
          command: [/usr/bin/python3, -m, keylime.cmd.{{ $service }}]
          env:
            - {name: KEYLIME_DIR, value: /data}
            - {name: KEYLIME_{{ upper $service }}_CONFIG, value: /etc/keylime/{{ $service }}.conf}
            - {name: KEYLIME_LOGGING_CONFIG, value: /etc/keylime/logging.conf}
          resources: {{ toJson $.Values.resources }}
          # In push mode the verifier has no page that answers a probe.
          startupProbe: {tcpSocket: {port: {{ $port }}}, periodSeconds: 2, failureThreshold: 150}
          volumeMounts:
            - {name: settings, mountPath: /etc/keylime}
            - {name: tls, mountPath: /tls}
            - {name: {{ $service }}, mountPath: /data}
            - {name: {{ $service }}, mountPath: /tmp, subPath: tmp}
            - {name: {{ $service }}, mountPath: /var/run/keylime, subPath: run}
        {{- end }}
      volumes:
        - {name: settings, configMap: {name: quoth-keylime}}
        - {name: tls, secret: {secretName: quoth-keylime-server}}
        # Nothing here needs keeping: agents register again, the operator adds them again, and failures are in the log.
        # The verifier's database grows with every quote, so the size limit gets the pod evicted and replaced now and then.
        - {name: verifier, emptyDir: {sizeLimit: 1Gi}}
        - {name: registrar, emptyDir: {}}
---
{{ include "quoth.service" (list "keylime" (dict "verifier" 8881 "registrar" 8891)) }}
