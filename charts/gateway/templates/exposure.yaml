{{- /* The Secret with the gateway's certificate. It is empty if only an Ingress or an HTTPRoute terminates TLS. */}}
{{- define "quoth.gatewayTLSSecret" -}}
{{- if .Values.tlsSecret }}{{ .Values.tlsSecret }}
{{- else if .Values.certManager.enabled }}quoth-gateway-tls
{{- else if include "quoth.isDev" . }}quoth-dev-tls
{{- end }}
{{- end }}

{{- $service := .Values.service }}
{{- $tlsSecret := include "quoth.gatewayTLSSecret" . }}
{{- $internal := dict "name" "quoth-gateway-internal" }}
apiVersion: v1
kind: Service
metadata: {{ include "quoth.metadata" (list . "gateway" $internal) }}
spec:
  selector: {{ include "quoth.selector" "gateway" }}
  ports:
    - {name: http, port: 8080, appProtocol: kubernetes.io/h2c}
    - {name: metrics, port: 9090}
{{- if $tlsSecret }}
---
apiVersion: v1
kind: Service
metadata: {{ include "quoth.metadata" (list . "gateway" (pick $service "annotations" "labels")) }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  {{- range $field, $value := pick $service "loadBalancerClass" "loadBalancerIP" "loadBalancerSourceRanges" "ipFamilyPolicy" }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  selector: {{ include "quoth.selector" "gateway" }}
  ports:
    - {name: https, port: {{ $service.port }}, targetPort: 8443{{ with $service.nodePort }}, nodePort: {{ . }}{{ end }}}
{{- end }}
{{- if .Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{ include "quoth.metadata" (list . "gateway") }}
spec:
  secretName: {{ quote $tlsSecret }}
  dnsNames: {{ toJson .Values.hostnames }}
  issuerRef: {{ toJson .Values.certManager.issuerRef }}
{{- end }}
{{- if .Values.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{ include "quoth.metadata" (list . "gateway" (pick .Values.ingress "annotations")) }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: {{ toJson .Values.hostnames }}{{ with $tlsSecret }}, secretName: {{ quote . }}{{ end }}}]
  rules:
    {{- range .Values.hostnames }}
    - host: {{ quote . }}
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $internal.name }}, port: {name: http}}}}]}
    {{- end }}
{{- end }}
{{- if .Values.httpRoute.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{ include "quoth.metadata" (list . "gateway" (pick .Values.httpRoute "annotations")) }}
spec:
  parentRefs: {{ toJson .Values.httpRoute.parentRefs }}
  hostnames: {{ toJson .Values.hostnames }}
  # Quoth's gateway has timeouts of its own, and a shard can take long to upload.
  rules: [{backendRefs: [{name: {{ $internal.name }}, port: 8080}], timeouts: {request: 0s}}]
{{- end }}
