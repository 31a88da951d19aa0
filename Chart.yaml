apiVersion: v2
name: quoth
description: Private lookups and set intersections that the server cannot read and cannot fake
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
keywords: [pir, psi, homomorphic-encryption, tpm, attestation]
dependencies:
  - { name: operator, version: 0.1.0 }
  - { name: node-agent, version: 0.1.0 }
  - { name: gateway, version: 0.1.0 }
  - { name: log, version: 0.1.0 }
  - { name: witness, version: 0.1.0 }
  - { name: monitoring, version: 0.1.0 }
  - { name: store, version: 0.1.0, condition: global.store.bundled }
  - { name: keylime, version: 0.1.0, condition: global.keylime.bundled }
  - { name: valkey, version: 0.1.0, condition: global.quota.bundled }
  - { name: web, version: 0.1.0, condition: global.web }
