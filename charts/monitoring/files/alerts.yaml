# docs/platform/operations.md says what to do about each.
groups:
  - name: quoth
    rules:
      - alert: QuothNodeRevoked
        expr: max by (node) (quoth_node_ready{reason=~"Revoked|BootNotListed"}) == 0
        labels: { severity: critical }
        annotations: { summary: "The node {{ $labels.node }} has a boot that nobody listed, or was revoked." }
      - alert: QuothNodeNotReady
        expr: max by (node) (quoth_node_ready{reason!~"Revoked|BootNotListed"}) == 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The node {{ $labels.node }} is not attested, or cannot be enrolled again." }
      - alert: QuothDatasetNotReady
        expr: max by (dataset) (quoth_dataset_ready) == 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "Some shard or range of {{ $labels.dataset }} has no pod with the latest version." }
      - alert: QuothPublicationFailed
        expr: max by (publication) (quoth_publication_stalled) == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The last run of {{ $labels.publication }} failed, or none can start." }
      - alert: QuothPublicationNotLive
        expr: max by (publication) (quoth_publication_live{reason!="NoDataset"}) == 0
        for: 20m
        labels: { severity: warning }
        annotations: { summary: "The version that {{ $labels.publication }} logged has not taken over from the earlier ones." }
      - alert: QuothCheckpointStale
        expr: time() - max(quoth_log_witnessed_timestamp_seconds) > 900
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The log has not been cosigned for 15 minutes." }
      - alert: QuothLogUnreadable
        expr: max(quoth_operator_log_readable) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The log is down or does not verify, so no lookup can succeed." }
      - alert: QuothOperatorDown
        expr: absent(quoth_operator_log_readable)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "No operator is leading, so no node is enrolled, renewed or withdrawn." }
      - alert: QuothGrantExpiring
        expr: min by (key) (quoth_grant_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: warning }
        annotations: { summary: "The grant to {{ $labels.key }} ends within 30 days." }
      - alert: QuothExchangesFailing
        expr: >-
          sum(rate(quoth_exchanges_total{code=~"Unavailable|Internal"}[5m])) / sum(rate(quoth_exchanges_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Over 5% of exchanges fail in an enclave, an attester or a TPM." }
      - alert: QuothOverloaded
        expr: sum(rate(quoth_exchanges_total{code="ResourceExhausted"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Pods are refusing exchanges because their queues are full." }
      - alert: QuothTPMSlow
        expr: histogram_quantile(0.95, sum by (pod, le) (rate(quoth_quote_seconds_bucket[5m]))) > 2
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Quotes take over 2 s for {{ $labels.pod }}." }
      - alert: QuothQuotaStoreDown
        expr: sum(rate(quoth_quota_checks_total{code="Unavailable"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Quotas cannot be checked, so intersections are refused." }
      - alert: QuothStoreFull
        expr: min(quoth_store_free_ratio) < 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The shard store has under a tenth of its volume free." }
