//go:build cluster

package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const testValues = "--values=e2e/cluster/values.yaml"

func helm(t *testing.T, arguments ...string) string {
	t.Helper()
	return run(t, "helm", append(arguments, "--namespace=quoth")...)
}

func TestThePackageHoldsOnlyTheChart(t *testing.T) {
	for _, start := range []string{"root", "values", "tls", "test", "client", "Cluster", "Root", "Log"} {
		stray := write(t, start+".stray-of-a-test.key", "secret")
		defer os.Remove(stray) //nolint:errcheck // It is only litter.
	}
	dir := t.TempDir()
	helm(t, "package", ".", "--destination", dir)
	archives, _ := filepath.Glob(dir + "/*.tgz")
	allowed := regexp.MustCompile(`^quoth/((README.md|LICENSE|values.yaml|values.schema.json)|(charts/[a-z-]+/)?(Chart.yaml|templates/[a-zA-Z_-]+\.(yaml|tpl|txt)|crds/quoth.internal_[a-z]+\.yaml|files/(route.lua|alerts.yaml|dashboard.json)))$`)
	files := strings.Fields(run(t, "tar", "-tf", archives[0]))
	if strays := slices.DeleteFunc(slices.Clone(files), allowed.MatchString); len(strays) > 0 || !slices.Contains(files, "quoth/values.schema.json") {
		t.Fatalf("the package holds %v", strays)
	}
}

func badValues(t *testing.T) {
	kubectl(t, "apply", "--filename=e2e/cluster/volumes.yaml")
	for setting, cause := range map[string]string{
		"global.profile=default":                                          "global.tpm.ekRoots must hold",
		"global.profile=prod":                                             "/global/profile",
		"global.tpm.pcrs={0,16}":                                          "/global/tpm/pcrs/1",
		"global.tpm.dynamicLaunch=true,global.tpm.pcrs={0,17}":            "needs 17, 18 and 19",
		"global.quota.window=daily":                                       "/global/quota/window",
		"global.nodeNamespace=quoth":                                      "must not be the release's namespace",
		"global.store.url=s3://shards":                                    "turn global.store.bundled off",
		"global.keylime.bundled=false":                                    "your own verifier",
		"gateway.replica=3":                                               "'replica' not allowed",
		"gateway.jwt.issuer=" + issuer:                                    "exactly one of jwks and jwksURL",
		"gateway.jwt.jwksURL=https://id.example/set":                      "needs an issuer",
		"global.quota.bundled=false,global.quota.secret=mine":             "queryEgress must let",
		"gateway.jwt.issuer=i,gateway.jwt.jwksURL=https://id.example/set": "needs audiences",
		"log.quorum=2":                                                    "more than the number of witnesses",
	} {
		_, err := try("", "helm", "install", "quoth", ".", "--namespace=quoth", testValues, "--set", setting, "--skip-crds")
		expectRefusal(t, err, cause)
	}
	if made := fields(t, "{.items[*].metadata.name}", "secrets,deployments"); len(made) > 0 {
		t.Fatalf("the refused installs made %v", made)
	}

	// There is no chip to run it on, so the API server's own checks are all that the default profile gets.
	certificate := "=" + filepath.Join(os.Getenv("LAB"), "ca.crt")
	rendered := helm(t, "template", "quoth", ".", "--no-hooks", "--set=gateway.tlsSecret=tls,global.control.nodeSelector.pool=control", "--set-file=global.tpm.ekRoots"+certificate,
		"--set=global.keylime.bundled=false,global.keylime.verifier=https://v.example,global.keylime.registrar=https://r.example",
		"--set-file=global.keylime.authority"+certificate, "--set=global.nodeNamespace=kube-public")
	_, err := tryKubectl(strings.ReplaceAll(rendered, "namespace: kube-public", "namespace: quoth"), "apply", "--dry-run=server", "--filename=-")
	check(t, err)
	expect(t, rendered, "--allow-software-tpm=false")
	for _, devOnly := range []string{"software-tpm,", "quoth-dev", "dev.pcrs"} {
		if strings.Contains(rendered, devOnly) {
			t.Errorf("the default profile has %q", devOnly)
		}
	}
}

func (s *site) install(t *testing.T) {
	helm(t, "install", "quoth", ".", testValues, "--wait", "--timeout=6m")
	s.fetchKeys(t)
	s.startPrometheus(t)
	for _, node := range []string{"node1", "node2"} {
		awaitReason(t, "attestednode/"+node, "Attested")
	}
	s.firstExpiry = fields(t, "{.status.expiresAt}", "attestednode/node2")[0]
	expect(t, s.admin(t, "log", "status"), "node1 may boot dev")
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
		if !strings.Contains(output, "node1") || !strings.Contains(output, "node2") {
			return fmt.Errorf("no lookup had its two shards answered on two nodes: %s", output)
		}
		return nil
	})
}

func (s *site) circuit(t *testing.T) {
	apply(t, dataset("scoring", "replicas: 1"))
	s.admin(t, "publish", "examples/circuits/scoring.circuit", "--name=scoring", "--wait", "--wait-timeout=240")
	scores, err := s.newApp(t, "grpc").try("", "eval", "scoring", "examples/circuits/applicants.csv")
	check(t, err)
	expect(t, scores, "score\n658\n155\n1041\n-357\n")
	kubectl(t, "delete", "dataset/scoring")
	await(t, "{.items[*].metadata.name}", "", "deployments,services", "--selector=quoth.internal/dataset=scoring")
}

func (s *site) helmTest(t *testing.T) {
	helm(t, "test", "quoth", "--timeout=5m")
	report := kubectl(t, "logs", "quoth-test", "--container=probe")
	for _, name := range []string{"helm-test version 1", "members version 2", "people version 2"} {
		expect(t, report, name+" verified at level dev")
	}
	kubectl(t, "delete", "pod/quoth-test")
}

func (s *site) uninstall(t *testing.T) {
	s.stopPrometheus()
	// The software TPMs go with the release, and so come back as after a reboot.
	setSpec(t, "node1", `{"platforms":["dev","updated"]}`)
	await(t, "{.status.platforms} {.status.verdict}", `["dev","updated"] PASS`, "attestednode/node1")
	app := s.newApp(t, "grpc")
	check(t, app.lookUp())
	helm(t, "uninstall", "quoth", "--wait", "--timeout="+waitTimeout.String())
	await(t, "{.items[*].status.phase}", "Bound Bound Bound Bound", "persistentvolumeclaims")
	kubectl(t, "get", "configmap/quoth-trust", "secret/quoth-log-keys", "secret/quoth-witness-key", "secret/quoth-cluster-key", "secret/quoth-dev-admin")
	await(t, "{.items[*].metadata.name}", "", "pods", "--selector=app.kubernetes.io/component in (log,witness)")
	s.backUpLog(t)
	install := []string{"install", "quoth", ".", testValues, "--set=global.image.tag=next"}
	s.separateWitnessKey(t, install)

	// A client that remembers the log would refuse one that had lost anything.
	started := time.Now()
	helm(t, install...)
	eventually(t, app.lookUp)
	t.Logf("served again %.0f s after the new install", time.Since(started).Seconds())
	_, err := tryKubectl("", "exec", "deployment/quoth-log", "--", "quoth", "key", "show", "/keys/witness.key")
	expectRefusal(t, err, "No such file")
}
