apiVersion: v1
kind: ConfigMap
metadata: {{ include "quoth.metadata" (list . "keylime") }}
data:
  verifier.conf: |
    [verifier]
    ip = {{ .Values.global.listenAddress }}
    tls_dir = /tls
    server_key = tls.key
    server_cert = tls.crt
    trusted_client_ca = ["ca.crt"]
    database_url = sqlite
    database_pool_sz_ovfl = 5,10
    auto_migrate_db = True
    max_workers = 1
    uuid = default
    port = 8881
    mode = push
    num_workers = 1
    quote_interval = {{ int .Values.quoteInterval }}
    challenge_lifetime = 120
    verification_timeout = 0
    session_lifetime = 600
    max_upload_size = 1048576
    exponential_backoff = True
    retry_interval = 2
    max_retries = 5
    request_timeout = 60
    measured_boot_policy_name = accept-all
    measured_boot_imports = []
    severity_labels = ["info", "emergency"]
    severity_policy = [{"event_id": ".*", "severity_label": "emergency"}]
    [revocations]
    enabled_revocation_notifications = []
  # By default Keylime logs every poll from the operator.
  logging.conf: |
    [loggers]
    keys = root,keylime
    [handlers]
    keys = console
    [formatters]
    keys = plain
    [logger_root]
    level = WARNING
    handlers = console
    [logger_keylime]
    level = WARNING
    qualname = keylime
    handlers =
    [handler_console]
    class = StreamHandler
    formatter = plain
    args = (sys.stderr,)
    [formatter_plain]
    format = %(asctime)s %(levelname)s %(name)s: %(message)s
