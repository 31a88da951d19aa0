{{- $global := .Values.global }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: quoth-operator
  labels: {{ include "quoth.labels" "operator" }}
data:
  settings.yaml: |
    namespace: {{ quote .Release.Namespace }}
    nodeNamespace: {{ quote $global.nodeNamespace }}
    dev: {{ eq $global.profile "dev" }}
    image: {{ include "quoth.image" . | quote }}
    imagePullPolicy: {{ $global.image.pullPolicy }}
    imagePullSecrets: {{ toJson $global.image.pullSecrets }}
    releaseEnclaves: {{ .Values.releaseEnclaves }}
    jobs: {{ toJson $global.control }}
    query:
      attesterCommand: {{ include "quoth.attesterCommand" . }}
      listenAddress: {{ quote $global.listenAddress }}
      tpmGroup: {{ int64 $global.tpm.group }}
      store: {{ quote $global.store.url }}
      storeSecret: {{ quote $global.store.secret }}
      storeTokenSecret: {{ $global.store.bundled | ternary "quoth-store-reader" "" | quote }}
      quota:
        items: {{ int64 $global.quota.items }}
        window: {{ quote $global.quota.window }}
        identities: {{ toJson $global.quota.identities }}
        storeSecret: {{ quote $global.quota.secret }}
    nodes:
      validFor: {{ quote .Values.enrolmentLifetime }}
      silenceTolerance: {{ quote .Values.silenceTolerance }}
      dynamicLaunch: {{ $global.tpm.dynamicLaunch }}
      verifier: {{ quote $global.keylime.verifier }}
      registrar: {{ quote $global.keylime.registrar }}
