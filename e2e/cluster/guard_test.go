//go:build cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"testing"
)

func (s *site) tpmGuard(t *testing.T) {
	const ordinary = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ordinary"}, "spec": {"restartPolicy": "Never", "containers": [{
		"name": "attester", "image": "registry.lab/quoth/quoth:0.1.0", "imagePullPolicy": "Never", "resources": {"limits": {%s}},
		"command": ["/usr/bin/quoth-attester", "--check", "--tcti=device:path=/run/tpm/socket"]}]}}`
	_, err := tryKubectl(fmt.Sprintf(ordinary, `"quoth.internal/tpm": 1`), "create", "--namespace=default", "--filename=-")
	expectRefusal(t, err, "only Quoth's attester may have the TPM")
	_, err = tryKubectl(fmt.Sprintf(ordinary, ""), "create", "--namespace=default", "--filename=-")
	check(t, err)
	await(t, "{.status.phase}", "Failed", "pod/ordinary", "--namespace=default")
	expect(t, kubectl(t, "logs", "ordinary", "--namespace=default"), "lacks")

	// Copies of a query pod, in its own namespace, each with one change.
	template := kubectl(t, "get", "deployment/quoth-people-0", "--output=jsonpath={.spec.template.spec}")
	create := func(attesterField, podField string) error {
		var spec map[string]any
		check(t, json.Unmarshal([]byte(template), &spec))
		attester := spec["initContainers"].([]any)[0].(map[string]any)
		check(t, json.Unmarshal([]byte("{"+attesterField+"}"), &attester))
		check(t, json.Unmarshal([]byte("{"+podField+"}"), &spec))
		delete(spec, "topologySpreadConstraints")
		pod, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]string{"name": "copy"}, "spec": spec})
		_, err := tryKubectl(string(pod), "create", "--dry-run=server", "--filename=-")
		return err
	}
	check(t, create("", ""))
	// AKS adds these to every container.
	check(t, create(`"env": [{"name": "HTTPS_PROXY"}, {"name": "no_proxy"}, {"name": "KUBERNETES_SERVICE_HOST"}, {"name": "AZURE_CLIENT_ID"}]`, ""))
	expectRefusal(t, create("", `"shareProcessNamespace": true`), "no other container may see")
	for field, cause := range map[string]string{
		`"name": "other"`:                                              "only Quoth's attester",
		`"image": "valkey:lab"`:                                        "image must be registry.lab/",
		`"command": ["/usr/bin/quoth"]`:                                "its own command",
		`"args": ["--key-handle=0x81018052"]`:                          "its own command",
		`"env": [{"name": "LD_PRELOAD", "value": "/run/quoth/x"}]`:     "its own command",
		`"env": [{"name": "QUOTH_TCTI", "value": "cmd:/run/quoth/x"}]`: "its own command",
		`"volumeMounts": [{"name": "socket", "mountPath": "/var/run/secrets/../../../usr/lib"}]`: "nothing may be mounted",
		`"livenessProbe": {"exec": {"command": ["/run/quoth/x"]}}`:                               "no hook or probe",
		`"volumeMounts": [{"name": "socket", "mountPath": "/usr/bin"}]`:                          "nothing may be mounted",
	} {
		expectRefusal(t, create(field, ""), cause)
	}

	pod := queryPods(t)[0]
	agent := fields(t, "{.items[0].metadata.name}", "pods", "--namespace=quoth-node")[0]
	for _, attempt := range []struct {
		cause     string
		arguments []string
	}{
		{"nobody may run commands", []string{"exec", pod, "--container=attester", "--", "quoth", "--version"}},
		{"nobody may run commands", []string{"exec", agent, "--namespace=quoth-node", "--", "quoth", "--version"}},
		{"no other container may see", []string{"debug", pod, "--image=valkey:lab", "--target=attester", "--profile=restricted"}},
		{"cannot change", []string{"set", "image", "pod/" + pod, "attester=valkey:lab"}},
		{"nothing of a node but its own label", []string{"patch", "node/node1", `--patch={"spec":{"unschedulable":true}}`, "--as=system:serviceaccount:quoth:quoth-operator"}},
		{"is forbidden", []string{"get", "secrets", "--as=system:serviceaccount:quoth:quoth-operator"}},
	} {
		_, err := tryKubectl("", attempt.arguments...)
		expectRefusal(t, err, attempt.cause)
	}

	// The server shares the pod, and not the TPM.
	expect(t, kubectl(t, "exec", pod, "--container=server", "--", "quoth", "--version"), "quoth")
	output, _ := tryKubectl("", "exec", pod, "--container=server", "--", "quoth-attester", "--check", "--tcti=device:path=/run/quoth-tpm/socket")
	expect(t, output, "lacks")
}
