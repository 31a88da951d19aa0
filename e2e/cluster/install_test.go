//go:build cluster

package cluster

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// install follows the guide, with the lab's addresses and images in place of a company's.
func (s *site) install(t *testing.T) {
	folder, root := filepath.Dir(s.dir), repository(t)
	check(t, os.Mkdir(folder, 0o700))
	write(t, folder+"/tls.crt", read(t, fixture+"tls/gateway.pem"))
	write(t, folder+"/tls.key", read(t, fixture+"tls/gateway.key"))
	provideVolumes(t, "quoth", "new")
	startIdentityWebhook(t)
	s.node2.powerOn(t, s.node2.grubBoot(firstKernel))
	kubectl(t, "label", "node/node2", "pool=query")

	followGuide(t, folder, "kubernetes.md", "Installing",
		"https://quoth.example.com", gatewayURL+" --ca-file "+root+"/"+fixture+"tls/ca.pem",
		"witness.example.org:7884", hub+":7884", "/var/lib/quoth/witness", "witness", "REGISTRY", registry,
		"install quoth . ", fmt.Sprintf("install quoth %s %s --values=%[1]s/e2e/cluster/values.yaml --set-file=global.tpm.ekRoots=%[1]s/%[3]s ", root, labImages, makerCertificate))
	kubectl(t, "label", "namespace/quoth", "pod-security.kubernetes.io/enforce=restricted")
	awaitRollouts(t)
	s.prepareClients(t)
	s.startPrometheus(t)
	s.firstExpiry = fields(t, "{.status.expiresAt}", "attestednode/node2")[0]
	expect(t, s.admin(t, "log", "status"), "node2 may boot query")
	expect(t, s.call(t, http.MethodGet, gatewayURL+"/log/checkpoint", "").body, "— witness.example.org ")
	expect(t, fields(t, "{.spec.holderIdentity}", "lease/quoth-operator")[0], "quoth-operator-")
}

func (s *site) publishPeople(t *testing.T, edition int, options ...string) {
	file := bytes.NewBufferString("email,town\n")
	for i := range 2000 {
		fmt.Fprintf(file, "person-%d@example.org,town %[1]d of edition %d\n", i, edition)
	}
	s.admin(t, append([]string{"publish", write(t, s.path("people.csv"), file.String()), "--name=people", "--value=town", "--wait", "--wait-timeout=240"}, options...)...)
}

func (s *site) publish(t *testing.T) {
	// It takes a while to start, and the next step needs it.
	s.bucket = startBucket(t)
	apply(t, dataset("people", ""))
	expect(t, awaitReason(t, "dataset/people", "NotPublished"), "quoth publish")

	var members strings.Builder
	for i := range 500 {
		fmt.Fprintf(&members, "member-%d\n", i)
	}
	s.admin(t, "publish", write(t, s.path("members.txt"), members.String()), "--name=members", "--mode=set", "--batch=16")
	kubectl(t, "create", "secret", "generic", "members-oprf", "--from-file", s.path("oprf/keys"))
	apply(t, dataset("members", "oprfKeySecret: members-oprf"))
	s.publishPeople(t, 1, "--shards=2")

	await(t, "{.status.version} {.status.shards} {.status.readyReplicas}", "1 2 4", "dataset/people")
	await(t, "{.status.readyReplicas}", "2", "dataset/members")
	awaitReason(t, "dataset/people", "Serving")
	expect(t, s.admin(t, "list", "people", "--json"), fmt.Sprintf(`"manifest":%q`, fields(t, "{.status.commitment}", "dataset/people")[0]))
	expect(t, kubectl(t, "get", "events", "--field-selector=involvedObject.name=people"), "Serving")
	await(t, "{.status.disruptionsAllowed}", "1", "poddisruptionbudget/quoth-people-1")
}

func dataset(name, spec string) string {
	return fmt.Sprintf("apiVersion: quoth.internal/v1\nkind: Dataset\nmetadata: {name: %s}\nspec: {cpu: 10m, %s}", name, spec)
}

func (s *site) answers(t *testing.T) {
	for _, protocol := range []string{"grpc", "rest"} {
		app := s.newApp(t, protocol)
		check(t, app.lookUp())
		check(t, app.intersect())
		if output, err := app.try("", "get", "people", "nobody@example.org"); exitCode(err) != 1 {
			t.Fatalf("an absent key gave %q, %v", output, err)
		}
	}
	// Each run has new keys, and so may meet other replicas.
	app := s.newApp(t, "grpc")
	eventually(t, func() error {
		output, err := app.try("", "probe", "people")
		check(t, err)
		if !strings.Contains(output, "node2") || !strings.Contains(output, "node3") {
			return fmt.Errorf("no lookup had its two shards answered on two nodes: %s", output)
		}
		return nil
	})
}

func (s *site) circuit(t *testing.T) {
	apply(t, dataset("scoring", "replicas: 1"))
	s.admin(t, "publish", "examples/circuits/scoring.circuit", "--name=scoring", "--wait", "--wait-timeout=240")
	scores, err := s.newAppWith(t, "trust_node_root = true").try("", "eval", "scoring", "examples/circuits/applicants.csv")
	check(t, err)
	expect(t, scores, "score\n658\n155\n1041\n-357\n")
	kubectl(t, "delete", "dataset/scoring")
	await(t, "{.items[*].metadata.name}", "", "deployments,services", "--selector=quoth.internal/dataset=scoring")
}

func (s *site) helmTest(t *testing.T) {
	helm(t, "test", "quoth", "--timeout=5m")
	report := kubectl(t, "logs", "quoth-test", "--container=probe")
	for _, name := range []string{"members version 2", "people version 2", "staff version 1"} {
		expect(t, report, name+" verified at level host")
	}
	kubectl(t, "delete", "pod/quoth-test")
}

func (s *site) uninstall(t *testing.T) {
	s.stopPrometheus()
	values := write(t, s.path("values.yaml"), helm(t, "get", "values", "quoth", "--output=yaml"))
	app := s.newApp(t, "grpc")
	check(t, app.lookUp())
	helm(t, "uninstall", "quoth", "--wait", "--timeout="+waitTimeout.String())
	await(t, "{.items[*].status.phase}", "Bound Bound Bound Bound", "persistentvolumeclaims")
	kubectl(t, "get", "configmap/quoth-trust", "secret/quoth-log-keys", "secret/quoth-witness-key", "secret/quoth-cluster-key")
	await(t, "{.items[*].metadata.name}", "", "pods", "--selector=app.kubernetes.io/component in (log,witness)")
	s.backUpLog(t)

	// A client that remembers the log would refuse one that had lost anything.
	started := time.Now()
	helm(t, "install", "quoth", ".", "--values", values)
	eventually(t, app.lookUp)
	t.Logf("served again %.0f s after the new install", time.Since(started).Seconds())
	_, err := tryKubectl("", "exec", "deployment/quoth-log", "--", "quoth", "key", "show", "/keys/witness.key")
	expectRefusal(t, err, "No such file")
}
