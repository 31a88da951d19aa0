{{- /* Whoever can open a node's TPM can sign receipts, so the first of these policies limit who can open it. */}}
{{- $here := quote .Release.Namespace }}
{{- $image := include "quoth.image" . }}
{{- $isOperator := printf "request.userInfo.username == 'system:serviceaccount:%s:quoth-operator'" .Release.Namespace }}
{{- $fromOperator := list (dict "name" "from-the-operator" "expression" $isOperator) | toJson }}
{{- $tpm := include "quoth.tpmResource" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ include "quoth.clusterMetadata" (list . "tpm") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  matchConditions:
    - name: asks-for-the-tpm
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?limits[?'{{ $tpm }}'].hasValue())
  variables:
    - name: holders
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c, c.?resources.?limits[?'{{ $tpm }}'].hasValue())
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
    # Clouds' webhooks add variables and a token to every container. Nothing that the attester loads reads these.
    - expression: >-
        !variables.isNew || (variables.attester.?command.orValue([]) == {{ include "quoth.attesterCommand" . }} &&
        !has(variables.attester.args) && !has(variables.attester.envFrom) &&
        variables.attester.?env.orValue([]).all(e, e.name.matches('^(AWS|AZURE|KUBERNETES)_|^(?i:(https?|no)_proxy)$')))
      message: the attester must run its own command, with no other arguments or variables
    - expression: >-
        !has(variables.attester.lifecycle) && !has(variables.attester.startupProbe) &&
        !has(variables.attester.readinessProbe) && !has(variables.attester.livenessProbe)
      message: the attester may have no hook or probe, since those run commands
    - expression: >-
        variables.attester.?volumeMounts.orValue([]).all(m, m.mountPath.matches('^/run/quoth$|^/var/run/secrets(/[a-z][-a-z0-9.]*)+/?$')) &&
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
metadata: {{ include "quoth.clusterMetadata" (list . "exec") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [{{ $here }}, {{ include "quoth.nodeNamespace" . | quote }}]}]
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
metadata: {{ include "quoth.clusterMetadata" (list . "node-label") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions: {{ $fromOperator }}
  validations:
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [object, oldObject].all(node, node.metadata.?labels.orValue({}).all(key,
          key.startsWith('{{ include "quoth.nodeLabel" (list . "") }}') || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
      message: Quoth's operator may change nothing of a node but its own labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ include "quoth.clusterMetadata" (list . "own-nodes") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [quoth.internal], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [attestednodes, attestednodes/status]}
  matchConditions: {{ $fromOperator }}
  validations:
    - expression: {{ printf "[object, oldObject].all(node, node == null || node.spec.?releaseNamespace.orValue(%s) == %[1]s)" $here | quote }}
      message: Quoth's operator may not touch another release's AttestedNodes
---
# The operator mounts whichever Secrets a Publication names, so its author must have a right to each of them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{ include "quoth.clusterMetadata" (list . "publication-secrets") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ $here }}}}
    resourceRules:
      - {apiGroups: [quoth.internal], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [publications]}
  matchConditions:
    - {name: changes-the-spec, expression: oldObject == null || object.spec != oldObject.spec}
  variables:
    - name: secrets
      expression: authorizer.group('').resource('secrets').namespace(request.namespace)
  validations:
    {{- range $field, $isAbsent := dict "keySecret" "false" "source.secret" "false" "oprfKey.secret" "!has(object.spec.oprfKey)" }}
    - expression: >-
        {{ $isAbsent }} || variables.secrets.name(object.spec.{{ $field }}).check('use').allowed() ||
        variables.secrets.name(object.spec.{{ $field }}).check('get').allowed()
      message: you may neither get nor use the Secret that spec.{{ $field }} names
      reason: Forbidden
    {{- end }}
{{- range list "tpm" "exec" "node-label" "own-nodes" "publication-secrets" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{ include "quoth.clusterMetadata" (list $ .) }}
spec:
  policyName: {{ include "quoth.prefix" $ }}-{{ . }}
  validationActions: [Deny]
{{- end }}
