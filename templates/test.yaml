{{- $hook := dict "annotations" (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
{{- $publishes := and (include "quoth.isDev" .) .Values.global.store.bundled }}
{{- include "quoth.account" (list . "test" dict $hook) }}
{{- include "quoth.role" (list . "test" (list (dict "apiGroups" (list "quoth.internal") "resources" (list "datasets") "verbs" (list "list"))) $hook) }}
{{- if $publishes }}
---
# In dev the publisher's key is in the cluster, so the test can bring a dataset of its own.
apiVersion: v1
kind: ConfigMap
metadata: {{ include "quoth.metadata" (list . "test" $hook) }}
data:
  birds.csv: "bird,call\nraven,nevermore\ncuckoo,cuckoo\n"
---
apiVersion: quoth.internal/v1
kind: Dataset
metadata: {{ include "quoth.metadata" (list . "test" (merge (dict "name" "helm-test") $hook)) }}
spec: {replicas: 1, cpu: 10m}
{{- end }}
---
# Makes a verified query of every Dataset, through the gateway.
apiVersion: v1
kind: Pod
{{- $defaults := dict "automountServiceAccountToken" true "annotations" (dict "helm.sh/hook" "test" "helm.sh/hook-weight" "1") }}
{{- $pod := include "quoth.controlPod" (list . "test" dict $defaults) | fromYaml }}
metadata: {{ include "quoth.metadata" (list . "test" $pod.metadata) }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
  restartPolicy: Never
  {{- if $publishes }}
  initContainers:
    - name: publish
      {{- include "quoth.container" . | nindent 6 }}
      command: [/usr/bin/quoth, --config, /etc/quoth/quoth.toml, publish, /sample/birds.csv, --name, helm-test]
      volumeMounts:
        - {name: trust, mountPath: /etc/quoth}
        - {name: keys, mountPath: /etc/quoth/keys}
        - {name: state, mountPath: /etc/quoth/client-state}
        - {name: state, mountPath: /tmp}
        - {name: sample, mountPath: /sample}
  {{- end }}
  containers:
    - name: probe
      {{- include "quoth.task" (list . (empty .Values.test.tokenSecret | ternary (list "probe") (list "probe" "--token-file" "/etc/quoth-token/token"))) | nindent 6 }}
      volumeMounts:
        - {name: settings, mountPath: /etc/quoth-operator}
        - {name: trust, mountPath: /etc/quoth}
        - {name: state, mountPath: /etc/quoth/client-state}
        {{- if .Values.test.tokenSecret }}
        - {name: token, mountPath: /etc/quoth-token}
        {{- end }}
  volumes:
    - {name: settings, configMap: {name: quoth-operator}}
    - {name: trust, configMap: {name: quoth-trust}}
    - {name: state, emptyDir: {}}
    {{- with .Values.test.tokenSecret }}
    - {name: token, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- if $publishes }}
    - {name: sample, configMap: {name: quoth-test}}
    - name: keys
      secret: {secretName: quoth-dev-admin, items: [{key: publisher.key, path: publisher.key}, {key: store.token, path: store.token}]}
    {{- end }}
