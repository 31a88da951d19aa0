{{- /* These checks involve several values. values.schema.json checks each value by itself. */}}
{{- $global := .Values.global }}
{{- $jwt := .Values.gateway.jwt }}
{{- $gateway := .Values.gateway }}
{{- $isRouted := or $gateway.ingress.enabled $gateway.httpRoute.enabled }}
{{- if not (include "quoth.isDev" .) }}
  {{- if not $global.control.nodeSelector }}
    {{- fail "global.control.nodeSelector must choose the nodes that may see the log's and the cluster's keys. To try Quoth with software TPMs, set global.profile=dev" }}
  {{- end }}
  {{- if not (or $gateway.tlsSecret $gateway.certManager.enabled $isRouted) }}
    {{- fail "the gateway needs TLS: set gateway.tlsSecret, or enable gateway.certManager, gateway.ingress or gateway.httpRoute" }}
  {{- end }}
  {{- if and (not $global.image.prefix) (ne $global.image.pullPolicy "Never") }}
    {{- fail "global.image.prefix must name the registry that holds your images, or the nodes would look for them on Docker Hub" }}
  {{- end }}
{{- end }}
{{- $pcrs := toStrings $global.tpm.pcrs }}
{{- if and $pcrs $global.tpm.dynamicLaunch (not (and (has "17" $pcrs) (has "18" $pcrs) (has "19" $pcrs))) }}
  {{- fail "global.tpm.dynamicLaunch needs 17, 18 and 19 among global.tpm.pcrs" }}
{{- end }}
{{- if gt (include "quoth.prefix" . | len) 58 }}
  {{- fail "the release's namespace must have a name of at most 52 characters" }}
{{- end }}
{{- if eq $global.nodeNamespace .Release.Namespace }}
  {{- fail "global.nodeNamespace is privileged, so it must not be the release's namespace" }}
{{- end }}
{{- if and (or $gateway.certManager.enabled $isRouted) (not $gateway.hostnames) }}
  {{- fail "gateway.certManager, gateway.ingress and gateway.httpRoute need gateway.hostnames" }}
{{- end }}
{{- if and $gateway.certManager.enabled (not $gateway.certManager.issuerRef.name) }}
  {{- fail "gateway.certManager.issuerRef must name an issuer" }}
{{- end }}
{{- if and $gateway.httpRoute.enabled (not $gateway.httpRoute.parentRefs) }}
  {{- fail "gateway.httpRoute.parentRefs must name a Gateway" }}
{{- end }}
{{- if and $isRouted $global.networkPolicy.enabled (not $gateway.internalCallers) }}
  {{- fail "gateway.internalCallers must select the pods or addresses of the proxy behind your Ingress or HTTPRoute" }}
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
{{- if and (not $global.keylime.bundled) (or (contains "//quoth-keylime:" $global.keylime.verifier) (not (contains "BEGIN CERTIFICATE" $global.keylime.authority))) }}
  {{- fail "without the bundled Keylime, global.keylime needs your own verifier and authority" }}
{{- end }}
{{- if eq (eq $global.store.url "http://quoth-store:7881") (not $global.store.bundled) }}
  {{- fail "to use a store of your own, both set global.store.url and turn global.store.bundled off" }}
{{- end }}
{{- if eq (eq $global.quota.secret "quoth-valkey") (not $global.quota.bundled) }}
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
{{- /* Changing the profile would put software TPMs under a production log, or generated keys in place of yours. */}}
{{- with lookup "v1" "ConfigMap" .Release.Namespace "quoth-operator" }}
  {{- if ne (get .data "settings.yaml" | fromYaml).dev (eq $global.profile "dev") }}
    {{- fail "global.profile cannot change in an upgrade; install into another namespace" }}
  {{- end }}
{{- end }}
{{- /* The dev profile's pool would take every node that another release's pool has yet to see. */}}
{{- if and (include "quoth.isDev" .) (not (index .Values "node-agent").nodeSelector) }}
  {{- range (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "").items }}
    {{- if and (regexMatch "^quoth.*-own-nodes$" .metadata.name) (ne .metadata.name (print (include "quoth.prefix" $) "-own-nodes")) }}
      {{- fail "the cluster holds another release, so node-agent.nodeSelector must choose this one's nodes" }}
    {{- end }}
  {{- end }}
{{- end }}
