//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const (
	sealedImage   = "dist/quoth-appliance.efi"
	sealedAddress = hub + ":7879"
)

func sealedDataset(spec string) string {
	return strings.Replace(dataset("vault", spec), "cpu: 10m, ", "", 1)
}

// If a step fails before the machine is stopped, it ends with the cluster's namespaces.
func (s *site) bootSealedNode(t *testing.T) {
	machine := s.path("machine")
	check(t, os.Mkdir(machine, 0o700))
	run(t, "e2e/sealed/machine.sh", "make", machine)
	qemu := exec.Command("e2e/sealed/machine.sh", "boot", machine, sealedAddress, sealedImage)
	qemu.Stderr = os.Stderr
	check(t, qemu.Start())
	s.stopSealedNode = func() { _, _ = qemu.Process.Signal(syscall.SIGTERM), qemu.Wait() }
}

// sealedNode follows the guide. The key that vouches for the node never enters the cluster.
func (s *site) sealedNode(t *testing.T) {
	defer s.stopSealedNode()
	kubectl(t, "delete", "dataset/people", "dataset/staff")
	machine := s.path("machine")

	s.admin(t, "publish", s.path("people.csv"), "--name=vault", "--value=town")
	apply(t, sealedDataset(fmt.Sprintf("sealedNodes: [%q]", sealedAddress)))
	awaitReason(t, "dataset/vault", "Serving")
	pod := kubectl(t, "get", "pods", "--selector=quoth.internal/dataset=vault", "--output=jsonpath={.items[*].spec}")
	if strings.Contains(pod, "quoth.internal/tpm") || strings.Contains(pod, "/attested") {
		t.Fatalf("the pod needs an attested node: %s", pod)
	}
	client := s.newAppWith(t, `min_level = "sealed"`)
	_, err := client.try("", "get", "vault", askedKey)
	expectRefusal(t, err, "attestation key is not in the log")

	key := s.path("outside.key")
	s.admin(t, "grant", "platform", strings.TrimSpace(s.admin(t, "key", "new", key, "--name=outside")), "--max-level=sealed")
	challenge := []string{sealedAddress, "--ek-roots", filepath.Join(machine, "maker/root.pem"), "--ek-intermediates", filepath.Join(machine, "maker/issuer.pem")}
	measured := s.admin(t, append([]string{"node", "inspect", "--event-log", s.path("boot.log")}, challenge...)...)
	predicted := s.admin(t, "appliance", "predict", sealedImage, "--reference", s.path("boot.log"))
	s.admin(t, "platform", "add", "image", "--level=sealed", "--pcrs", write(t, s.path("image.pcrs"), predicted), "--sign", key)
	certificate := regexp.MustCompile(`certificate (\w+)`).FindStringSubmatch(measured)[1]
	s.admin(t, append([]string{"node", "enroll", "--name=outside", "--platform=image", "--ek-sha256", certificate, "--sign", key}, challenge...)...)
	// So far only the cluster's key has released the enclave.
	_, err = client.try("", "get", "vault", askedKey)
	expectRefusal(t, err, "level host")

	s.admin(t, "release", "bin/quoth-pir-enclave", "--scheme=sealpir", "--sign", key)
	output, err := client.try("", "get", "vault", askedKey, "--json")
	check(t, err)
	expect(t, output, `"level":"sealed"`)
	expect(t, output, "town 77")
	kubectl(t, "delete", "dataset/vault")
	s.keyedCircuits(t, key)
}

// keyedCircuits has one Dataset on the sealed node go from refreshes to the sequestered engine.
func (s *site) keyedCircuits(t *testing.T, outsideKey string) {
	s.admin(t, "release", "bin/quoth-circuit-enclave", "--scheme=circuit", "--sign", outsideKey)
	s.admin(t, "release", "bin/quoth-refresh-enclave", "--scheme=circuit", "--keyed", "--sign", outsideKey)
	s.admin(t, "release", "bin/quoth-sequestered-enclave", "--scheme=sequestered", "--keyed", "--sign", outsideKey)
	circuit := write(t, s.path("cube.circuit"), "input x from 0.0 to 9.9\ny = round(x * x, 1) * x\noutput y\n")
	apply(t, strings.Replace(sealedDataset(fmt.Sprintf("sealedNodes: [%q]", sealedAddress)), "vault", "cube", 1))
	client := s.newAppWith(t, "allow_keyed_enclaves = true")
	for _, option := range []string{"--refresh", "--engine=sequestered"} {
		s.admin(t, "publish", circuit, "--name=cube", option, "--wait", "--wait-timeout=240")
		output, err := client.try("", "eval", "cube", "--input=x=1.5", "--json")
		check(t, err)
		expect(t, output, `{"y":3.45}`)
		expect(t, output, `"level":"sealed","proven":false,"revealed_bits":0,"key_shared":true`)
	}
	kubectl(t, "delete", "dataset/cube")
}

func (s *site) dynamicLaunch(t *testing.T) {
	helm(t, "upgrade", "quoth", ".", "--reset-then-reuse-values", "--set=global.tpm.dynamicLaunch=true,global.quota.items=0")
	eventually(t, func() error {
		if cause := awaitReason(t, "attestednode/node2", "InspectionFailed"); !strings.Contains(cause, "no dynamic launch happened") {
			return fmt.Errorf("the node failed otherwise: %s", cause)
		}
		return nil
	})
	await(t, "{.items[*].metadata.name}", "", "nodes", attestedNodes)

	// Each launch gives the node another key.
	launch := func(code, reason string) {
		s.node2.launch(t, code)
		kubectl(t, "delete", "pods", "--namespace=quoth-node", "--selector=app.kubernetes.io/component=node-agent")
		awaitReason(t, "attestednode/node2", reason)
	}
	launch("a loader", "NoDynamicLaunch")
	s.listBoot(t, "node2", "query.launched")
	s.admin(t, "revoke", "platform", "query")
	s.admin(t, "revoke", "platform", "query.next")
	awaitReason(t, "attestednode/node2", "Attested")
	first, client := fields(t, "{.status.subject}", "attestednode/node2")[0], s.newApp(t, "grpc")
	eventually(t, client.intersect)
	expect(t, kubectl(t, "get", "deployment/quoth-members-0", "--output=json"), "--quota=unlimited")

	launch("the next loader", "BootNotListed")
	s.listBoot(t, "node2", "query.relaunched")
	awaitReason(t, "attestednode/node2", "Attested")
	if fields(t, "{.status.subject}", "attestednode/node2")[0] == first {
		t.Fatalf("the node is still enrolled as %s", first)
	}
	eventually(t, client.intersect)
}

func (s *site) clusterKey(t *testing.T) string {
	return strings.TrimSpace(s.admin(t, "key", "show", s.path("keys/cluster.key")))
}
