{{- define "quoth.operatorRules" }}
- {apiGroups: [quoth.internal], resources: [datasets], verbs: [list, watch]}
- {apiGroups: [quoth.internal], resources: [datasets/status], verbs: [patch]}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [services], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [quoth-operator], verbs: [get, update]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
{{- end }}
{{- include "quoth.account" (list "operator" (include "quoth.operatorRules" . | fromYamlArray) dict) }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" "quoth-operator" "namespace" .Release.Namespace) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quoth-operator
  labels: {{ include "quoth.labels" "operator" }}
rules:
  # An admission policy narrows the patch to one label.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [quoth.internal], resources: [attestednodes], verbs: [list, watch{{ if include "quoth.isDev" . }}, create{{ end }}]}
  - {apiGroups: [quoth.internal], resources: [attestednodes/status], verbs: [patch]}
  # Events about nodes go to the default namespace.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quoth-operator
  labels: {{ include "quoth.labels" "operator" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quoth-operator}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quoth-operator
  namespace: {{ .Values.global.nodeNamespace }}
  labels: {{ include "quoth.labels" "operator" }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quoth-operator
  namespace: {{ .Values.global.nodeNamespace }}
  labels: {{ include "quoth.labels" "operator" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quoth-operator}
subjects: {{ $subjects }}
