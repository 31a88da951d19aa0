{{/* The routes and filters of a listener. Takes the listener's name. */}}
{{- define "quoth.gatewayHTTP" -}}
{{- $values := (first .).Values }}
{{- $jwt := $values.jwt }}
{{- /* This matches the servers' limit on a request: 32 MiB, in base64. */}}
{{- $maxRequestBytes := 44739243 }}
name: envoy.filters.network.http_connection_manager
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
  stat_prefix: {{ last . }}
  use_remote_address: true
  {{- $hops := dict "public" 0 "internal" (or $values.ingress.enabled $values.httpRoute.enabled | ternary 1 0) }}
  xff_num_trusted_hops: {{ dig (last .) (get $hops (last .)) $values.trustedProxies | int }}
  normalize_path: true
  merge_slashes: true
  path_with_escaped_slashes_action: REJECT_REQUEST
  request_headers_timeout: 10s
  stream_idle_timeout: 150s
  common_http_protocol_options: {idle_timeout: 600s}
  http2_protocol_options: {max_concurrent_streams: 128, initial_stream_window_size: 1048576, initial_connection_window_size: 4194304}
  local_reply_config:
    mappers:
      - filter: {response_flag_filter: {flags: [NC, UH]}}
        body: {inline_string: "no pod is ready for this dataset; see its Dataset"}
  route_config:
    # The operator adds and removes the datasets' clusters at run time, so they cannot be validated here.
    validate_clusters: false
    virtual_hosts:
      - name: quoth
        domains: ["*"]
        routes:
          - match: {safe_regex: {regex: '/(v1|quoth\.v1\.Quoth)/.*'}}
            request_body_buffer_limit: {{ $maxRequestBytes }}
            {{- if not $jwt.issuer }}
            request_headers_to_add:
              - {header: {key: quoth-identity, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
            {{- end }}
            route:
              cluster_header: quoth-cluster
              timeout: 0s
              # The body is buffered here, so the server's limit on a slow one never applies.
              max_stream_duration: {max_stream_duration: 300s}
              hash_policy: [{header: {header_name: quoth-keys}}]
              # Retrying is safe: an exchange changes nothing, and any replica can answer it. A spent quota is not retried.
              retry_policy:
                retry_on: connect-failure,refused-stream,reset,gateway-error,unavailable
                num_retries: 3
                host_selection_retry_max_attempts: 5
                retry_host_predicate:
                  - name: envoy.retry_host_predicates.previous_hosts
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate}
            typed_per_filter_config:
              buffer:
                "@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.BufferPerRoute
                buffer: {max_request_bytes: {{ $maxRequestBytes }}}
              {{- if $values.allowOrigins }}
              cors:
                "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                allow_origin_string_match:
                  {{- range $values.allowOrigins }}
                  - exact: {{ quote . }}
                  {{- end }}
                allow_methods: GET,POST
                allow_headers: authorization,content-type,grpc-timeout,quoth-dataset,quoth-keys,quoth-partition,quoth-shard,x-grpc-web,x-user-agent
                expose_headers: grpc-message,grpc-status,quoth-quota-resets-at,retry-after
                max_age: "7200"
              {{- end }}
          - match: {path: /log/add}
            route: {{ include "quoth.gatewayLogRoute" "/add" }}
            typed_per_filter_config:
              rate:
                "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
                stat_prefix: log_add
                token_bucket: {max_tokens: 200, tokens_per_fill: 50, fill_interval: 1s}
                filter_enabled: {runtime_key: log_add_enabled, default_value: {numerator: 100}}
                filter_enforced: {runtime_key: log_add_enforced, default_value: {numerator: 100}}
          - match: {path: /log/checkpoint}
            route: {{ include "quoth.gatewayLogRoute" "/checkpoint" }}
          - match: {prefix: /log/tile/}
            route: {{ include "quoth.gatewayLogRoute" "/tile/" }}
          {{- if $values.global.store.bundled }}
          - match: {safe_regex: {regex: '/store/([0-9a-f]+\.shard(\.[0-9a-f]+\.pruning)?)?'}}
            {{- if $jwt.issuer }}
            request_headers_to_add: [{header: {key: quoth-private, value: "1"}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}]
            {{- end }}
            route: {cluster: store, timeout: 0s, regex_rewrite: {pattern: {regex: ^/store}, substitution: ""}}
            typed_per_filter_config:
              buffer: {"@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.BufferPerRoute, disabled: true}
          {{- end }}
          - match: {path: /readyz}
            direct_response: {status: 200, body: {inline_string: "ready\n"}}
          {{- if $values.global.web }}
          - match: {prefix: /}
            route: {cluster: web, retry_policy: {retry_on: "connect-failure,reset"}}
          {{- end }}
  http_filters:
    - name: cors
      typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}
    - name: grpc-web
      typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.grpc_web.v3.GrpcWeb}
    - name: route
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
        default_source_code: {filename: /etc/envoy/route.lua}
    {{- if $jwt.issuer }}
    - name: jwt
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
        providers:
          issuer:
            issuer: {{ quote $jwt.issuer }}
            audiences: {{ toJson $jwt.audiences }}
            from_headers: [{name: authorization, value_prefix: "Bearer "}]
            # A server with rules of access checks the token again.
            forward: true
            claim_to_headers: [{claim_name: {{ quote $jwt.identityClaim }}, header_name: quoth-identity}]
            {{- if $jwt.jwks }}
            local_jwks: {inline_string: {{ quote $jwt.jwks }}}
            {{- else }}
            remote_jwks: {http_uri: {uri: {{ quote $jwt.jwksURL }}, cluster: jwks, timeout: 5s}, async_fetch: {fast_listener: true}}
            {{- end }}
        # This matches on the header that chooses the cluster, so that no spelling of a path reaches a dataset unchecked.
        rules: [{match: {prefix: /, headers: [{name: quoth-cluster, present_match: true}]}, requires: {provider_name: issuer}}]
    {{- end }}
    - name: rate
      typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit, stat_prefix: rate}
    # The default limit is the size of the largest log entry. The routes for the API and the store override it.
    - name: buffer
      typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, max_request_bytes: 65535}
    - name: router
      typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
{{- end }}

{{/* Holds a request while the log's one pod is replaced, for just under a client's timeout. Takes the path on the log server. */}}
{{- define "quoth.gatewayLogRoute" -}}
{{- $retries := dict "retry_on" "connect-failure,reset" "num_retries" 100 "retry_back_off" (dict "base_interval" "0.1s" "max_interval" "1s") }}
{{- dict "cluster" "log" "prefix_rewrite" . "timeout" "28s" "retry_policy" $retries | toJson }}
{{- end }}
