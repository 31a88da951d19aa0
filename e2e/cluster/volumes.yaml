# What a cluster's provisioner would supply, and a namespace that admits only unprivileged pods.
apiVersion: v1
kind: Namespace
metadata:
  name: quoth
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: log }
spec:
  claimRef: { namespace: quoth, name: quoth-log }
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/log }
  nodeAffinity:
    required:
      nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [node1] }] }]
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: store }
spec:
  claimRef: { namespace: quoth, name: quoth-store }
  capacity: { storage: 20Gi }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/store }
  nodeAffinity:
    required:
      nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [node1] }] }]
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: witness }
spec:
  claimRef: { namespace: quoth, name: quoth-witness }
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/witness }
  nodeAffinity:
    required:
      nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [node1] }] }]
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: valkey }
spec:
  claimRef: { namespace: quoth, name: quoth-valkey }
  capacity: { storage: 1Gi }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/valkey }
  nodeAffinity:
    required:
      nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [node1] }] }]
