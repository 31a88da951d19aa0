# For `promtool test rules`. Every alert is quiet for a sound deployment, and fires for its own fault.
rule_files: [../../charts/monitoring/files/alerts.yaml]
tests:
  - name: sound
    interval: 1m
    input_series:
      - { series: 'quoth_node_ready{node="a", reason="Attested"}', values: 1x30 }
      # A pod's restart is over before anyone is called.
      - { series: 'quoth_dataset_ready{dataset="d", reason="Loading"}', values: _x24 0x5 }
      - { series: 'quoth_publication_stalled{publication="p"}', values: 0x30 }
      - { series: 'quoth_publication_live{publication="p", reason="Loading"}', values: _x19 0x10 }
      - { series: 'quoth_publication_live{publication="q", reason="NoDataset"}', values: 0x30 }
      - { series: quoth_log_witnessed_timestamp_seconds, values: 0+60x30 }
      - { series: quoth_operator_log_readable, values: 1x30 }
      - { series: 'quoth_grant_expiry_timestamp_seconds{key="k"}', values: 9000000x30 }
      - { series: 'quoth_exchanges_total{code="Ok"}', values: 0+100x30 }
      - { series: 'quoth_exchanges_total{code="Unavailable"}', values: 0+1x30 }
      - { series: 'quoth_exchanges_total{code="InvalidArgument"}', values: 0+100x30 }
      - { series: 'quoth_exchanges_total{code="ResourceExhausted"}', values: 5x30 }
      - { series: 'quoth_quote_seconds_bucket{pod="p", le="0.256"}', values: 0+100x30 }
      - { series: 'quoth_quote_seconds_bucket{pod="p", le="+Inf"}', values: 0+100x30 }
      - { series: 'quoth_quota_checks_total{code="ResourceExhausted"}', values: 0+100x30 }
      - { series: quoth_store_free_ratio, values: 0.5x30 }
    promql_expr_test:
      - { eval_time: 30m, expr: 'ALERTS{alertstate="firing"}', exp_samples: [] }

  - name: faulty
    interval: 1m
    input_series:
      - { series: 'quoth_node_ready{node="a", reason="BootNotListed"}', values: 0x30 }
      - { series: 'quoth_node_ready{node="b", reason="NoRecentQuote"}', values: 0x30 }
      # A reason that changes does not start the wait again.
      - { series: 'quoth_dataset_ready{dataset="d", reason="Loading"}', values: 0x24 stale }
      - { series: 'quoth_dataset_ready{dataset="d", reason="LoadFailed"}', values: _x25 0x5 }
      - { series: 'quoth_publication_stalled{publication="p"}', values: 1x30 }
      - { series: 'quoth_publication_live{publication="p", reason="RetirementFailed"}', values: 0x30 }
      - { series: quoth_log_witnessed_timestamp_seconds, values: 0x30 }
      - { series: quoth_operator_log_readable, values: 0x30 }
      - { series: 'quoth_grant_expiry_timestamp_seconds{key="k"}', values: 86400x30 }
      - { series: 'quoth_exchanges_total{code="Ok"}', values: 0+100x30 }
      - { series: 'quoth_exchanges_total{code="Unavailable"}', values: 0+10x30 }
      - { series: 'quoth_exchanges_total{code="ResourceExhausted"}', values: 0+1x30 }
      - { series: 'quoth_quote_seconds_bucket{pod="p", le="2.048"}', values: 0x30 }
      - { series: 'quoth_quote_seconds_bucket{pod="p", le="4.096"}', values: 0+100x30 }
      - { series: 'quoth_quote_seconds_bucket{pod="p", le="+Inf"}', values: 0+100x30 }
      - { series: 'quoth_quota_checks_total{code="Unavailable"}', values: 0+1x30 }
      - { series: quoth_store_free_ratio, values: 0.05x30 }
    promql_expr_test:
      - eval_time: 30m
        expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="QuothNodeRevoked", node="a"}', value: 1 }
          - { labels: '{alertname="QuothNodeNotReady", node="b"}', value: 1 }
          - { labels: '{alertname="QuothDatasetNotReady"}', value: 1 }
          - { labels: '{alertname="QuothPublicationFailed"}', value: 1 }
          - { labels: '{alertname="QuothPublicationNotLive"}', value: 1 }
          - { labels: '{alertname="QuothCheckpointStale"}', value: 1 }
          - { labels: '{alertname="QuothLogUnreadable"}', value: 1 }
          - { labels: '{alertname="QuothGrantExpiring"}', value: 1 }
          - { labels: '{alertname="QuothExchangesFailing"}', value: 1 }
          - { labels: '{alertname="QuothOverloaded"}', value: 1 }
          - { labels: '{alertname="QuothTPMSlow"}', value: 1 }
          - { labels: '{alertname="QuothQuotaStoreDown"}', value: 1 }
          - { labels: '{alertname="QuothStoreFull"}', value: 1 }

  - name: no operator
    interval: 1m
    promql_expr_test:
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="QuothOperatorDown"}', value: 1 }]
