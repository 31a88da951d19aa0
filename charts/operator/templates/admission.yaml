{{- /* Whoever can open a node's TPM can sign receipts, so these policies limit who can open it. */}}
{{- $here := quote .Release.Namespace }}
{{- $image := include "quoth.image" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quoth-tpm
  labels: {{ include "quoth.labels" "operator" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  matchConditions:
    - name: asks-for-the-tpm
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?limits[?'quoth.internal/tpm'].hasValue())
  variables:
    - name: holders
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c, c.?resources.?limits[?'quoth.internal/tpm'].hasValue())
    - name: attester
      expression: variables.holders[0]
    # A pod from before an upgrade keeps its image and command. Kubernetes lets an update change only the image.
    - name: isNew
      expression: oldObject == null
  validations:
    - expression: {{ printf "request.namespace == %s && variables.holders.size() == 1 && object.spec.?initContainers.orValue([]).exists(c, c.name == 'attester') && variables.attester.name == 'attester'" $here | quote }}
      message: only Quoth's attester may have the TPM
    - expression: >-
        variables.isNew ? variables.attester.image == {{ quote $image }} :
        (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).exists(c, c.name == 'attester' && c.image == variables.attester.image)
      message: {{ printf "the attester's image must be %s, and cannot change" $image | quote }}
    - expression: >-
        !variables.isNew || (variables.attester.?command.orValue([]) == {{ include "quoth.attesterCommand" . }} &&
        !has(variables.attester.args) && !has(variables.attester.env) && !has(variables.attester.envFrom))
      message: the attester must run its own command, with no other arguments or variables
    - expression: >-
        !has(variables.attester.lifecycle) && !has(variables.attester.startupProbe) &&
        !has(variables.attester.readinessProbe) && !has(variables.attester.livenessProbe)
      message: the attester may have no hook or probe, since those run commands
    - expression: >-
        variables.attester.?volumeMounts.orValue([]).all(m, m.mountPath == '/run/quoth') &&
        variables.attester.?terminationMessagePath.orValue('') == '/dev/termination-log' &&
        variables.attester.?securityContext.?readOnlyRootFilesystem.orValue(false) &&
        variables.attester.?securityContext.?capabilities.?add.orValue([]).size() == 0
      message: nothing may be mounted over the attester's files, or written to them
    - expression: >-
        !object.spec.?shareProcessNamespace.orValue(false) && !object.spec.?hostPID.orValue(false) && !has(object.spec.ephemeralContainers)
      message: no other container may see the attester's processes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quoth-exec
  labels: {{ include "quoth.labels" "operator" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [{{ $here }}, {{ quote .Values.global.nodeNamespace }}]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec, pods/attach]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
  validations:
    # A request that names no container goes to the only one that is not an init container.
    - expression: {{ printf "request.namespace == %s && dyn(object).?container.orValue('') != 'attester'" $here | quote }}
      message: nobody may run commands in a container that has the TPM
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quoth-node-label
  labels: {{ include "quoth.labels" "operator" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: from-the-operator
      expression: {{ printf "request.userInfo.username == 'system:serviceaccount:%s:quoth-operator'" .Release.Namespace | quote }}
  validations:
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [object, oldObject].all(node, node.metadata.?labels.orValue({}).all(key,
          key == 'quoth.node-restriction.kubernetes.io/attested' || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
      message: Quoth's operator may change nothing of a node but its own label
{{- range list "quoth-tpm" "quoth-exec" "quoth-node-label" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {{ include "quoth.labels" "operator" }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
