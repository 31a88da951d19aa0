{{- /*
The certificates and passwords between the chart's own parts. Each is made once and then read back from the
cluster. They are in one file since two namespaces must get the same ones.
*/}}
{{- define "quoth.secret" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  namespace: {{ .namespace }}
  labels: {{ include "quoth.labels" "credentials" }}
  {{- if .keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
data: {{ toJson .data }}
{{- end }}

{{- define "quoth.tlsFiles" }}
{{- dict "ca.crt" (b64enc (first .).Cert) "tls.crt" (b64enc (last .).Cert) "tls.key" (b64enc (last .).Key) | toJson }}
{{- end }}

{{- $global := .Values.global }}
{{- $here := .Release.Namespace }}
{{- $days := 3650 }}

{{- range $global.image.pullSecrets }}
  {{- with lookup "v1" "Secret" $here .name }}
    {{- include "quoth.secret" (dict "name" .metadata.name "namespace" $global.nodeNamespace "data" .data) }}
type: {{ .type }}
  {{- end }}
{{- end }}

{{- $keylimeAuthority := $global.keylime.authority }}
{{- if $global.keylime.bundled }}
  {{- $server := (lookup "v1" "Secret" $here "quoth-keylime-server").data }}
  {{- $client := (lookup "v1" "Secret" $here "quoth-keylime-client").data }}
  {{- if not (and $server $client) }}
    {{- $authority := genCA "quoth-keylime" $days }}
    {{- $names := list "quoth-keylime" (printf "quoth-keylime.%s.svc" $here) }}
    {{- $server = include "quoth.tlsFiles" (list $authority (genSignedCert "server" nil $names $days $authority)) | fromJson }}
    {{- $client = include "quoth.tlsFiles" (list $authority (genSignedCert "operator" nil nil $days $authority)) | fromJson }}
  {{- end }}
  {{- $keylimeAuthority = get $server "ca.crt" | b64dec }}
  {{- include "quoth.secret" (dict "name" "quoth-keylime-server" "namespace" $here "data" $server) }}
  {{- include "quoth.secret" (dict "name" "quoth-keylime-client" "namespace" $here "data" $client) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: quoth-keylime-authority
  namespace: {{ $global.nodeNamespace }}
  labels: {{ include "quoth.labels" "credentials" }}
data:
  ca.crt: {{ quote $keylimeAuthority }}

{{- if $global.quota.bundled }}
  {{- $password := dig "data" "password" "" (lookup "v1" "Secret" $here "quoth-quota") | b64dec | default (randAlphaNum 32) }}
  {{- $data := dict "password" (b64enc $password) "url" (printf "redis://:%s@quoth-valkey:6379" $password | b64enc) }}
  {{- $_ := set $data "valkey.conf" (printf "requirepass %s\n" $password | b64enc) }}
  {{- include "quoth.secret" (dict "name" "quoth-quota" "namespace" $here "data" $data) }}
{{- end }}

{{- if $global.store.bundled }}
  {{- /* The token is kept on uninstall, since the Datasets' pods outlive the release. */}}
  {{- $token := dig "data" "token" "" (lookup "v1" "Secret" $here "quoth-store-reader") | default (randAlphaNum 32 | b64enc) }}
  {{- include "quoth.secret" (dict "name" "quoth-store-reader" "namespace" $here "data" (dict "token" $token) "keep" true) }}
{{- end }}

{{- $enrolment := dict "ek-roots.pem" $global.tpm.ekRoots "ek-intermediates.pem" (default $global.tpm.ekRoots $global.tpm.ekIntermediates) }}
{{- if include "quoth.isDev" . }}
  {{- $maker := (lookup "v1" "Secret" $here "quoth-dev-tpm-maker").data }}
  {{- if not $maker }}
    {{- $authority := genCA "quoth-dev-tpm-maker" $days }}
    {{- $maker = include "quoth.tlsFiles" (list $authority) | fromJson }}
  {{- end }}
  {{- include "quoth.secret" (dict "name" "quoth-dev-tpm-maker" "namespace" $here "data" $maker "keep" true) }}
  {{- include "quoth.secret" (dict "name" "quoth-dev-tpm-maker" "namespace" $global.nodeNamespace "data" $maker) }}
  {{- $certificate := get $maker "tls.crt" | b64dec }}
  {{- $blank := list }}
  {{- range include "quoth.pcrs" . | splitList "," }}
    {{- /* The PCRs of a dynamic launch, 17 to 22, start as all ones. */}}
    {{- $blank = append $blank (printf "%v=%s" . (repeat 64 (and (ge (int .) 17) (le (int .) 22) | ternary "f" "0"))) }}
  {{- end }}
  {{- $enrolment = dict "ek-roots.pem" $certificate "ek-intermediates.pem" $certificate "dev.pcrs" (join "\n" $blank) }}

  {{- if not .Values.gateway.tlsSecret }}
    {{- $gateway := (lookup "v1" "Secret" $here "quoth-dev-tls").data }}
    {{- if not $gateway }}
      {{- $authority := genCA "quoth-dev" $days }}
      {{- $host := (urlParse .Values.dev.url).hostname }}
      {{- $addresses := list "127.0.0.1" }}
      {{- $names := list "localhost" "quoth-gateway" (printf "quoth-gateway.%s.svc" $here) }}
      {{- if regexMatch "^[0-9.]+$|:" $host }}{{ $addresses = append $addresses $host }}{{ else }}{{ $names = append $names $host }}{{ end }}
      {{- $gateway = include "quoth.tlsFiles" (list $authority (genSignedCert "gateway" $addresses $names $days $authority)) | fromJson }}
    {{- end }}
    {{- include "quoth.secret" (dict "name" "quoth-dev-tls" "namespace" $here "data" $gateway "keep" true) }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: quoth-enrolment
  labels: {{ include "quoth.labels" "cli-job" }}
data: {{ toJson $enrolment }}
