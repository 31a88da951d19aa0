# The dev profile, with the images that the test cluster has.
global:
  profile: dev
  image: { pullPolicy: Never }
  control:
    nodeSelector: { kubernetes.io/hostname: node1 }
gateway:
  image: envoy:lab
  workers: 1
  allowOrigins: [https://app.example]
valkey: { image: "valkey:lab" }
keylime: { quoteInterval: 5 }
# An enrolment is renewed halfway through this, which is about when the test waits for a renewal.
operator: { enrolmentLifetime: 4m }
dev: { url: "https://quoth-gateway.quoth.svc.cluster.local" }
