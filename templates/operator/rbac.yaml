{{- define "quoth.operatorRules" }}
- {apiGroups: [quoth.internal], resources: [datasets, attestednodepools], verbs: [list, watch]}
- {apiGroups: [quoth.internal], resources: [datasets/status, attestednodepools/status, publications/status], verbs: [patch]}
- {apiGroups: [quoth.internal], resources: [publications], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [services], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [quoth-operator], verbs: [get, update]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
{{- end }}
{{- $agents := list (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch")) }}
{{- include "quoth.role" (list . "operator" (include "quoth.operatorRules" . | fromYamlArray)) }}
{{- include "quoth.role" (list . "operator" $agents (dict "namespace" (include "quoth.nodeNamespace" .))) }}
{{- /* The pods that the operator makes have accounts with no rights, to which a cloud can tie an identity. */}}
{{- include "quoth.account" (list . "query" .Values.query) }}
{{- include "quoth.account" (list . "cli-job" dict) }}
{{- include "quoth.account" (list . "prune-job" .Values.prune) }}
{{- include "quoth.account" (list . "build-job" .Values.publishing) }}
{{- include "quoth.account" (list . "log-job" .Values.publishing) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ include "quoth.clusterMetadata" (list . "operator") }}
rules:
  # Admission policies narrow the writes to this release's own labels and AttestedNodes.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [quoth.internal], resources: [attestednodes], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [quoth.internal], resources: [attestednodes/status], verbs: [patch]}
  # Events about nodes go to the default namespace.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ include "quoth.clusterMetadata" (list . "operator") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "quoth.prefix" . }}-operator}
subjects: [{kind: ServiceAccount, name: quoth-operator, namespace: {{ quote .Release.Namespace }}}]
