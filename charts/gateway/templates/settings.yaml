{{- $address := quote .Values.global.listenAddress }}
{{- $services := dict "log" 7880 "operator" 7882 }}
{{- if .Values.global.store.bundled }}{{ $_ := set $services "store" 7881 }}{{ end }}
{{- if .Values.global.web }}{{ $_ := set $services "web" 7883 }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "quoth.metadata" (list . "gateway") }}
data:
  route.lua: {{ .Files.Get "files/route.lua" | quote }}
  # The certificate is a separate resource, so that Envoy picks up a renewed certificate.
  certificate.yaml: |
    resources:
      - "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret
        name: gateway
        tls_certificate:
          certificate_chain: {filename: /tls/tls.crt}
          private_key: {filename: /tls/tls.key}
          watched_directory: {path: /tls}
  envoy.yaml: |
    node: {id: gateway, cluster: quoth}
    admin: {address: {socket_address: {address: 127.0.0.1, port_value: 9901}}}
    dynamic_resources:
      cds_config:
        api_config_source: {api_type: REST, cluster_names: [operator], refresh_delay: 0.5s, request_timeout: 3s}
        # Envoy is not ready until it has fetched the datasets' clusters.
        initial_fetch_timeout: 0s
    overload_manager:
      resource_monitors:
        - name: envoy.resource_monitors.fixed_heap
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.resource_monitors.fixed_heap.v3.FixedHeapConfig
            max_heap_size_bytes: {{ mul (int .Values.heapMiB) 1048576 }}
        - name: envoy.resource_monitors.global_downstream_max_connections
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
            max_active_downstream_connections: 20000
      actions:
        - name: envoy.overload_actions.stop_accepting_requests
          triggers: [{name: envoy.resource_monitors.fixed_heap, threshold: {value: 0.9}}]
    static_resources:
      listeners:
        {{- if include "quoth.gatewayTLSSecret" . }}
        - name: public
          address: {socket_address: {address: {{ $address }}, port_value: 8443}}
          {{- if .Values.proxyProtocol }}
          listener_filters:
            - name: proxy
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}
          {{- end }}
          filter_chains:
            - filters: [{{ include "quoth.gatewayHTTP" (list . "public") | fromYaml | toJson }}]
              transport_socket_connect_timeout: 10s
              transport_socket:
                name: tls
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                  common_tls_context:
                    alpn_protocols: [h2, http/1.1]
                    tls_certificate_sds_secret_configs: [{name: gateway, sds_config: {path_config_source: {path: /etc/envoy/certificate.yaml}}}]
        {{- end }}
        - name: internal
          address: {socket_address: {address: {{ $address }}, port_value: 8080}}
          filter_chains:
            - filters: [{{ include "quoth.gatewayHTTP" (list . "internal") | fromYaml | toJson }}]
        # This has two harmless pages of Envoy's admin port, and what query pods cannot reach themselves:
        # the issuer's public keys, and the evaluation keys that another pod was sent.
        - name: monitoring
          address: {socket_address: {address: {{ $address }}, port_value: 9090}}
          bypass_overload_manager: true
          ignore_global_conn_limit: true
          filter_chains:
            - filters:
                - name: envoy.filters.network.http_connection_manager
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                    stat_prefix: monitoring
                    route_config:
                      max_direct_response_body_size_bytes: 1048576
                      virtual_hosts:
                        - name: monitoring
                          domains: ["*"]
                          routes:
                            - {match: {path: /metrics}, route: {cluster: admin, prefix_rewrite: /stats/prometheus}}
                            - {match: {path: /ready}, route: {cluster: admin}}
                            - match:
                                safe_regex: {regex: '/v1/datasets/[^/]+/keys/[0-9a-f]+'}
                                headers: [{name: ":method", string_match: {exact: GET}}]
                              route: {cluster_header: quoth-cluster, hash_policy: [{header: {header_name: quoth-keys}}]}
                            {{- with .Values.jwt.jwks }}
                            - {match: {path: /jwks}, direct_response: {status: 200, body: {inline_string: {{ quote . }}}}}
                            {{- end }}
                            {{- with .Values.jwt.jwksURL }}
                            - match: {path: /jwks}
                              route: {cluster: jwks, host_rewrite_literal: {{ quote (urlParse .).host }}, prefix_rewrite: {{ regexReplaceAll "^https://[^/]+" . "" | quote }}}
                            {{- end }}
                    http_filters:
                      - name: route
                        typed_config:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                          default_source_code: {filename: /etc/envoy/route.lua}
                      - name: router
                        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
      clusters:
        - name: admin
          load_assignment: {{ include "quoth.gatewayEndpoint" (list "admin" "127.0.0.1" 9901) }}
        {{- range $name, $port := $services }}
        - name: {{ $name }}
          type: LOGICAL_DNS
          dns_lookup_family: V4_PREFERRED
          connect_timeout: 1s
          circuit_breakers: {thresholds: [{max_retries: 4096, max_pending_requests: 4096}]}
          load_assignment: {{ include "quoth.gatewayEndpoint" (list $name (print "quoth-" $name) $port) }}
        {{- end }}
        {{- with .Values.jwt.jwksURL }}
        {{- $url := urlParse . }}
        - name: jwks
          type: LOGICAL_DNS
          dns_lookup_family: V4_PREFERRED
          load_assignment: {{ include "quoth.gatewayEndpoint" (list "jwks" $url.hostname (regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default "443" | atoi)) }}
          transport_socket:
            name: tls
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
              sni: {{ quote $url.hostname }}
              auto_sni_san_validation: true
              common_tls_context: {validation_context: {trusted_ca: {filename: /etc/ssl/certs/ca-certificates.crt}}}
        {{- end }}

{{- define "quoth.gatewayEndpoint" -}}
{{- $address := dict "socket_address" (dict "address" (index . 1) "port_value" (last .)) }}
{{- dict "cluster_name" (first .) "endpoints" (list (dict "lb_endpoints" (list (dict "endpoint" (dict "address" $address))))) | toJson }}
{{- end }}
