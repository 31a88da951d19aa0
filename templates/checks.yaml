{{- /* These checks involve several values. values.schema.json checks each value by itself. */}}
{{- $global := .Values.global }}
{{- $jwt := .Values.gateway.jwt }}
{{- if not (include "quoth.isDev" .) }}
  {{- if not (contains "BEGIN CERTIFICATE" $global.tpm.ekRoots) }}
    {{- fail "global.tpm.ekRoots must hold the TPM makers' root certificates in PEM. To try Quoth with software TPMs, set global.profile=dev" }}
  {{- end }}
  {{- if not $global.control.nodeSelector }}
    {{- fail "global.control.nodeSelector must choose the nodes that may see the log's and the cluster's keys" }}
  {{- end }}
  {{- if not .Values.gateway.tlsSecret }}
    {{- fail "gateway.tlsSecret must name a Secret with the gateway's certificate" }}
  {{- end }}
{{- end }}
{{- $pcrs := include "quoth.pcrs" . | splitList "," }}
{{- if and $global.tpm.dynamicLaunch (not (and (has "17" $pcrs) (has "18" $pcrs) (has "19" $pcrs))) }}
  {{- fail "global.tpm.dynamicLaunch needs 17, 18 and 19 among global.tpm.pcrs" }}
{{- end }}
{{- if eq $global.nodeNamespace .Release.Namespace }}
  {{- fail "global.nodeNamespace is privileged, so it must not be the release's namespace" }}
{{- end }}
{{- if and $jwt.issuer (eq (empty $jwt.jwks) (empty $jwt.jwksURL)) }}
  {{- fail "gateway.jwt needs exactly one of jwks and jwksURL" }}
{{- end }}
{{- if and (not $jwt.issuer) (or $jwt.jwks $jwt.jwksURL $jwt.audiences) }}
  {{- fail "gateway.jwt needs an issuer, and without one would let everyone in" }}
{{- end }}
{{- if and $jwt.issuer (not $jwt.audiences) }}
  {{- fail "gateway.jwt needs audiences, or the issuer's tokens for any other service would get in" }}
{{- end }}
{{- if and $jwt.jwks (not (fromJson $jwt.jwks).keys) }}
  {{- fail "gateway.jwt.jwks is not a JSON key set" }}
{{- end }}
{{- if and (not $global.keylime.bundled) (or (contains "//quoth-keylime:" (print $global.keylime.verifier $global.keylime.registrar)) (not (contains "BEGIN CERTIFICATE" $global.keylime.authority))) }}
  {{- fail "without the bundled Keylime, global.keylime needs your own verifier, registrar and authority" }}
{{- end }}
{{- if eq (eq $global.store.url "http://quoth-store:7881") (not $global.store.bundled) }}
  {{- fail "to use a store of your own, both set global.store.url and turn global.store.bundled off" }}
{{- end }}
{{- if eq (eq $global.quota.secret "quoth-quota") (not $global.quota.bundled) }}
  {{- fail "to do without the bundled Valkey, both turn global.quota.bundled off and set global.quota.secret, to your own Secret or to nothing" }}
{{- end }}
{{- if and $global.networkPolicy.enabled (not $global.networkPolicy.queryEgress) (or (not $global.store.bundled) (and (not $global.quota.bundled) $global.quota.secret)) }}
  {{- fail "global.networkPolicy.queryEgress must let query pods reach your own store or quota store" }}
{{- end }}
{{- $listed := dig "data" "witnesses" "" (lookup "v1" "ConfigMap" .Release.Namespace "quoth-witnesses") }}
{{- $witnesses := regexFindAll "\\S+" $listed -1 }}
{{- /* Until that ConfigMap exists, only the dev profile's number of witnesses is known. */}}
{{- if and (or $witnesses (include "quoth.isDev" .)) (gt (int .Values.log.quorum) (add (max 1 (len $witnesses)) (len .Values.log.witnesses))) }}
  {{- fail "log.quorum is more than the number of witnesses" }}
{{- end }}
{{- range .Values.log.witnesses }}
  {{- if contains (regexFind "^[^+]+[^=]+=" .) $listed }}
    {{- fail "log.witnesses repeats a witness of the ConfigMap quoth-witnesses" }}
  {{- end }}
{{- end }}
{{- /* Without these, the log's pod would be replaced by one that cannot start, or that nobody cosigns for. */}}
{{- if and (lookup "v1" "Secret" .Release.Namespace "quoth-log-keys") (not (and $witnesses (lookup "v1" "Secret" .Release.Namespace "quoth-witness-key"))) }}
  {{- fail "the witness needs the Secret quoth-witness-key and the ConfigMap quoth-witnesses; see \"Giving the witness its key\" in docs/platform/operations.md" }}
{{- end }}
{{- /* Changing the profile would put software TPMs under a production log, or generated keys in place of yours. */}}
{{- with lookup "v1" "ConfigMap" .Release.Namespace "quoth-enrolment" }}
  {{- if ne (hasKey .data "dev.pcrs") (eq $global.profile "dev") }}
    {{- fail "global.profile cannot change in an upgrade; install into another cluster" }}
  {{- end }}
{{- end }}
