# What the test adds to the guide's `helm install`. Only the TPM changes what the chart runs, and its maker is given as a file.
global:
  tpm: { device: /run/tpm/socket }
  networkPolicy:
    # Prometheus, the bucket and the tests run at the hub.
    monitoring: [{ ipBlock: { cidr: 10.200.0.1/32 } }]
    sourceEgress: [{ to: [{ ipBlock: { cidr: 10.200.0.1/32 } }], ports: [{ port: 8333 }] }]
  commonLabels: { team: risk }
query:
  serviceAccount:
    annotations: { eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/shards" }
publishing:
  resources: { requests: { cpu: 10m, memory: 64Mi } }
gateway:
  workers: 1
  allowOrigins: [https://app.example]
  # The other nodes lose their power.
  nodeSelector: { pool: control }
keylime: { quoteInterval: 5 }
# An enrolment is renewed halfway through this, which is about when the test waits for a renewal.
operator: { enrolmentLifetime: 6m }
