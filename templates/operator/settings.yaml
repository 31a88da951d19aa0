{{- $global := .Values.global }}
{{- $isDev := eq $global.profile "dev" }}
{{- $jwt := .Values.gateway.jwt }}
{{- $files := dict }}
{{- range $option, $value := dict "ek-roots" $global.tpm.ekRoots "ek-intermediates" $global.tpm.ekIntermediates "ek-certificate" $global.tpm.ekCertificates }}
  {{- with $value }}{{ $_ := set $files $option . }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "quoth.metadata" (list . "operator") }}
data:
  settings.yaml: |
    namespace: {{ quote .Release.Namespace }}
    nodeNamespace: {{ include "quoth.nodeNamespace" . | quote }}
    dev: {{ $isDev }}
    image: {{ include "quoth.image" . | quote }}
    imagePullPolicy: {{ $global.image.pullPolicy }}
    releaseEnclaves: {{ .Values.operator.releaseEnclaves }}
    commonLabels: {{ default dict $global.commonLabels | toJson }}
    commonAnnotations: {{ default dict $global.commonAnnotations | toJson }}
    jobPod: {{ include "quoth.controlPod" (list . "cli-job" (omit .Values.operator "affinity" "topologySpreadConstraints") dict) | fromYaml | toJson }}
    query:
      pod: {{ include "quoth.pod" (list . "query" .Values.query dict) | fromYaml | toJson }}
      attesterCommand: {{ include "quoth.attesterCommand" . }}
      tpmResource: {{ include "quoth.tpmResource" . }}
      listenAddress: {{ quote $global.listenAddress }}
      store: {{ quote $global.store.url }}
      storeSecret: {{ quote $global.store.secret }}
      storeTokenSecret: {{ $global.store.bundled | ternary "quoth-store-reader" "" | quote }}
      jwt: {{ pick $jwt "issuer" "audiences" | toJson }}
      quota:
        items: {{ int64 $global.quota.items }}
        window: {{ quote $global.quota.window }}
        identities: {{ toJson $global.quota.identities }}
        storeSecret: {{ quote $global.quota.secret }}
    prune:
      pod: {{ include "quoth.controlPod" (list . "prune-job" (omit (default dict .Values.prune) "affinity") dict) | fromYaml | toJson }}
      secret: {{ $global.store.bundled | ternary "quoth-store-pruner" (default "" $global.store.pruneSecret) | quote }}
    {{- $publishing := omit (default dict .Values.publishing) "affinity" }}
    publishing:
      {{- /* Workers have the store's token and OPRF keys, so they leave the control nodes only for nodes that the values name. */}}
      buildPod: {{ include (empty $publishing.nodeSelector | ternary "quoth.controlPod" "quoth.pod") (list . "build-job" $publishing dict) | fromYaml | toJson }}
      logPod: {{ include "quoth.controlPod" (list . "log-job" (omit $publishing "nodeSelector" "tolerations" "topologySpreadConstraints") dict) | fromYaml | toJson }}
      resources: {{ toJson $publishing.resources }}
      scratchClass: {{ default "" $publishing.scratchClass | quote }}
      storeSecret: {{ $global.store.bundled | ternary "quoth-store-token" (default "" $global.store.writeSecret) | quote }}
      storeTokenKey: {{ $global.store.bundled | ternary "store.token" "token" }}
    nodes:
      memberLabel: {{ include "quoth.nodeLabel" (list . "member") }}
      attestedLabel: {{ include "quoth.nodeLabel" (list . "attested") }}
      controlSelector: {{ $isDev | ternary dict $global.control.nodeSelector | toJson }}
      validFor: {{ quote .Values.operator.enrolmentLifetime }}
      silenceTolerance: {{ quote .Values.operator.silenceTolerance }}
      dynamicLaunch: {{ $global.tpm.dynamicLaunch }}
      verifier: {{ quote $global.keylime.verifier }}
      {{- if $isDev }}
      certificates: {secret: {secretName: quoth-dev-tpm-maker, items: [{key: tls.crt, path: ek-roots}]}}
      certificateOptions: [ek-roots]
      {{- else }}
      certificates: {configMap: {name: quoth-enrolment}}
      certificateOptions: {{ keys $files | sortAlpha | toJson }}
      {{- end }}
{{- if not $isDev }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "quoth.metadata" (list . "cli-job" (dict "name" "quoth-enrolment")) }}
data: {{ toJson $files }}
{{- end }}
