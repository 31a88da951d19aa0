{{- $namespace := include "quoth.nodeNamespace" . }}
{{- $metadata := include "quoth.nodeMetadata" (list . "node-agent") }}
{{- $privileged := dict "name" $namespace "labels" (dict "pod-security.kubernetes.io/enforce" "privileged") }}
apiVersion: v1
kind: Namespace
metadata: {{ omit (merge $privileged (fromJson $metadata)) "namespace" | toJson }}
---
# GKE admits a critical pod only to a namespace that has a quota for its class.
apiVersion: v1
kind: ResourceQuota
metadata: {{ $metadata }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
{{- include "quoth.account" (list . "node-agent" .Values (dict "namespace" $namespace)) }}
{{- if include "quoth.isOpenShift" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:privileged"}
subjects: [{kind: ServiceAccount, name: quoth-node-agent, namespace: {{ quote $namespace }}}]
{{- end }}
