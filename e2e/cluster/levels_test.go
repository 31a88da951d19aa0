//go:build cluster

package cluster

import (
	"crypto/sha256"
	"encoding/json"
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
	sealedImage = "dist/quoth-appliance.efi"
	// This is the hub's address, in the test cluster's own network.
	sealedAddress = "10.200.0.1:7879"
	launchedCode  = "the loader that the processor launched"
)

func sealedDataset(spec string) string {
	return strings.Replace(dataset("vault", spec), "cpu: 10m, ", "", 1)
}

func (s *site) newAppAt(t *testing.T, level string) app {
	app := s.newApp(t, "grpc")
	write(t, string(app), strings.Replace(read(t, string(app)), `min_level = "dev"`, fmt.Sprintf("min_level = %q", level), 1))
	return app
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
	kubectl(t, "delete", "dataset/people")
	machine := s.path("machine")

	s.admin(t, "publish", s.path("people.csv"), "--name=vault", "--value=town")
	apply(t, sealedDataset(fmt.Sprintf("sealedNodes: [%q]", sealedAddress)))
	awaitReason(t, "dataset/vault", "Serving")
	pod := kubectl(t, "get", "pods", "--selector=quoth.internal/dataset=vault", "--output=jsonpath={.items[*].spec}")
	if strings.Contains(pod, "quoth.internal/tpm") || strings.Contains(pod, "/attested") {
		t.Fatalf("the pod needs an attested node: %s", pod)
	}
	client := s.newAppAt(t, "sealed")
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
	expectRefusal(t, err, "level dev")

	s.admin(t, "release", "bin/quoth-pir-enclave", "--scheme=sealpir", "--sign", key)
	output, err := client.try("", "get", "vault", askedKey, "--json")
	check(t, err)
	expect(t, output, `"level":"sealed"`)
	expect(t, output, "town 77")
	kubectl(t, "delete", "dataset/vault")
}

func (s *site) dynamicLaunch(t *testing.T) {
	launch(t, "node2", launchedCode)
	helm(t, "upgrade", "quoth", ".", testValues, "--set=global.image.tag=next,global.tpm.dynamicLaunch=true,global.quota.items=0")
	for _, node := range []string{"node1", "node2"} {
		expect(t, awaitReason(t, "attestednode/"+node, "NoDynamicLaunch"), "the platform dev pins none")
	}
	await(t, "{.items[*].metadata.name}", "", "nodes", attestedNodes)

	// The dev profile grants its cluster's key less than a real one has.
	s.admin(t, "grant", "platform", s.clusterKey(t), "--max-level=host", "--replace")
	s.listLaunch(t, "launched", launchedCode)
	for _, node := range []string{"node1", "node2"} {
		setSpec(t, node, fmt.Sprintf(`{"platforms":["launched"],"ekCertificateSHA256":%q}`, s.certificateOf(t, node)))
	}
	awaitReason(t, "attestednode/node2", "Attested")
	eventually(t, func() error {
		if cause := awaitReason(t, "attestednode/node1", "EnrolmentFailed"); !strings.Contains(cause, "no dynamic launch happened") {
			return fmt.Errorf("the first node failed otherwise: %s", cause)
		}
		return nil
	})
	await(t, "{.items[*].metadata.name}", "node2", "nodes", attestedNodes)
	awaitReason(t, "dataset/members", "Serving")
	await(t, "{.items[*].spec.nodeName}", "node2 node2", "pods", "--selector=app.kubernetes.io/component=query")
	expect(t, kubectl(t, "get", "deployment/quoth-members-0", "--output=json"), "--quota=unlimited")
	client := s.newAppAt(t, "host")
	check(t, client.intersect())
	output, err := client.try("", "probe", "members")
	check(t, err)
	expect(t, output, "verified at level host")

	// A planned update gives the node another key, which is enrolled once its agent has started again.
	const updatedCode = "the next loader"
	first := fields(t, "{.status.subject}", "attestednode/node2")[0]
	s.listLaunch(t, "updated-launch", updatedCode)
	setSpec(t, "node2", `{"platforms":["launched","updated-launch"]}`)
	await(t, "{.status.platforms} {.status.verdict}", `["launched","updated-launch"] PASS`, "attestednode/node2")
	launch(t, "node2", updatedCode)
	kubectl(t, "delete", "pods", "--namespace=quoth-node", "--selector=app.kubernetes.io/component=node-agent", "--field-selector=spec.nodeName=node2")
	eventually(t, func() error {
		if fields(t, "{.status.subject}", "attestednode/node2")[0] == first {
			return fmt.Errorf("the node is still enrolled as %s", first)
		}
		return client.intersect()
	})
}

// launch has the software TPM do what a processor's launch instruction has a chip do.
func launch(t *testing.T, node, code string) {
	run(t, "swtpm_ioctl", "--unix", filepath.Join(os.Getenv("LAB"), node, "run/quoth-tpm/socket.ctrl"), "-h", code)
}

func (s *site) listLaunch(t *testing.T, name, code string) {
	measurement := sha256.Sum256([]byte(code))
	pcrs := fmt.Sprintf("17=%x\n18=%064d\n19=%064d\n", sha256.Sum256(append(make([]byte, 32), measurement[:]...)), 0, 0)
	s.admin(t, "platform", "add", name, "--level=host", "--pcrs", write(t, s.path(name+".pcrs"), pcrs), "--sign", s.path("outside.key"))
}

func (s *site) clusterKey(t *testing.T) string {
	return strings.TrimSpace(s.admin(t, "key", "show", s.path("keys/cluster.key")))
}

func (s *site) certificateOf(t *testing.T, node string) string {
	for line := range strings.Lines(s.admin(t, "log", "status", "--json")) {
		var listing struct{ Body map[string]any }
		check(t, json.Unmarshal([]byte(line), &listing))
		if hash, isNode := listing.Body["ek_certificate_sha256"].(string); isNode && listing.Body["name"] == node {
			return hash
		}
	}
	t.Fatalf("%s is not in the log", node)
	return ""
}
