//go:build cluster

package cluster

import (
	"fmt"
	"testing"
)

// upgradeReleased upgrades the objects and volumes of release 0.1.0, and then clears the cluster for a new install.
func (s *site) upgradeReleased(t *testing.T) {
	admin, node := inLab("released"), s.node3
	node.powerOn(t, []event{{0, firmwareVersion, "old firmware", "old firmware"}})
	kubectl(t, "label", "node/node3", "pool=query")
	provideVolumes(t, "quoth", "")
	run(t, "e2e/cluster/lab/load-v1.sh", admin)
	kubectl(t, "patch", "attestednode/node3", "--type=merge", fmt.Sprintf(`--patch={"spec":{"ekCertificateSHA256":%q}}`, node.certificateHash(t)))
	claims := kubectl(t, "get", "pvc/quoth-log", "pvc/quoth-store", "--output=jsonpath={.items[*].metadata.uid}")

	followGuide(t, inLab(), "operations.md", "Upgrading Quoth", "charts/", repository(t)+"/charts/", "quoth . ", "quoth "+repository(t)+" ",
		"tag=NEW", "tag=next,global.tpm.device=/run/tpm/socket,keylime.quoteInterval=5,gateway.nodeSelector.pool=control")
	awaitReason(t, "attestednode/node3", "Attested")
	await(t, "{.status.platform}", "rack", "attestednode/node3")
	await(t, "{.items[*].metadata.uid}", claims, "pvc/quoth-log", "pvc/quoth-store")

	// This client has seen the old log, so it would refuse one that had lost anything. A set of that release has no proofs.
	client := app(write(t, admin+"/client.toml", "trust_node_root = true\n"+read(t, admin+"/client.toml")))
	for _, query := range []struct {
		wanted    string
		arguments []string
	}{{`"level":"host"`, []string{"get", "towns", "ann@example.org", "--json"}}, {"ann\n", []string{"intersect", "guests", "-"}}} {
		awaitReason(t, "dataset/"+query.arguments[1], "Serving")
		output, err := client.try("ann\nnobody\n", query.arguments...)
		check(t, err)
		expect(t, output, query.wanted)
	}

	// No pod's grace is worth waiting for.
	helm(t, "uninstall", "quoth")
	node.powerOff(t)
	kubectl(t, "delete", "node/node3")
	kubectl(t, "delete", "--filename=charts/operator/crds")
	kubectl(t, "delete", "namespace/quoth", "--wait=false")
	kubectl(t, "delete", "pods", "--all", "--force", "--grace-period=0")
	kubectl(t, "delete", "pods", "--all", "--force", "--grace-period=0", "--namespace=quoth-node")
	kubectl(t, "wait", "--for=delete", "namespace/quoth", "namespace/quoth-node", "--timeout="+waitTimeout.String())
	kubectl(t, "delete", "persistentvolumes", "--all")
}
