//go:build cluster

package cluster

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// leastValues are all that the default profile requires.
const leastValues = "--set=global.image.prefix=" + registry + ",global.control.nodeSelector.pool=control,gateway.tlsSecret=tls"

func helm(t *testing.T, arguments ...string) string {
	t.Helper()
	return run(t, "helm", append([]string{"--namespace=quoth"}, arguments...)...)
}

func TestThePackageHoldsOnlyTheChart(t *testing.T) {
	for _, start := range []string{"root", "values", "tls", "test", "client", "Cluster", "Root", "Log"} {
		stray := write(t, start+".stray-of-a-test.key", "secret")
		defer os.Remove(stray) //nolint:errcheck // It is only litter.
	}
	dir := t.TempDir()
	helm(t, "package", ".", "--destination", dir)
	archives, _ := filepath.Glob(dir + "/*.tgz")
	allowed := regexp.MustCompile(`^quoth/((README.md|LICENSE|values.yaml|values.schema.json)|(charts/[a-z-]+/)?(Chart.yaml|templates/(operator/)?[a-zA-Z_-]+\.(yaml|tpl|txt)|crds/quoth.internal_[a-z]+\.yaml|files/(route.lua|alerts.yaml|dashboard.json)))$`)
	files := strings.Fields(run(t, "tar", "-tf", archives[0]))
	if strays := slices.DeleteFunc(slices.Clone(files), allowed.MatchString); len(strays) > 0 || !slices.Contains(files, "quoth/values.schema.json") {
		t.Fatalf("the package holds %v", strays)
	}
}

func TestBadValuesFailAtInstall(t *testing.T) {
	for setting, cause := range map[string]string{
		"global.control.nodeSelector=null":                                "global.control.nodeSelector must",
		"gateway.tlsSecret=":                                              "the gateway needs TLS",
		"global.image.prefix=":                                            "must name the registry",
		"global.image.digest=abc":                                         "/global/image/digest",
		"global.commonLabels.team=two words":                              "/global/commonLabels/team",
		"global.profile=prod":                                             "/global/profile",
		"global.tpm.ekRoots=makers.pem":                                   "/global/tpm/ekRoots",
		"global.tpm.pcrs={0,16}":                                          "/global/tpm/pcrs/1",
		"global.tpm.dynamicLaunch=true,global.tpm.pcrs={0,17}":            "needs 17, 18 and 19",
		"global.quota.window=daily":                                       "/global/quota/window",
		"global.nodeNamespace=quoth":                                      "must not be the release's namespace",
		"global.store.url=s3://shards":                                    "turn global.store.bundled off",
		"global.keylime.bundled=false":                                    "your own verifier",
		"gateway.replica=3":                                               "'replica' not allowed",
		"log.tolerations=all":                                             "/log/tolerations",
		"gateway.ingress.enabled=true":                                    "need gateway.hostnames",
		"gateway.ingress.enabled=true,gateway.hostnames={a.example}":      "internalCallers must select",
		"gateway.httpRoute.enabled=true,gateway.hostnames={a.example}":    "must name a Gateway",
		"gateway.certManager.enabled=true,gateway.hostnames={a.example}":  "must name an issuer",
		"gateway.jwt.issuer=" + issuer:                                    "exactly one of jwks and jwksURL",
		"gateway.jwt.jwksURL=https://id.example/set":                      "needs an issuer",
		"global.quota.bundled=false,global.quota.secret=mine":             "queryEgress must let",
		"gateway.jwt.issuer=i,gateway.jwt.jwksURL=https://id.example/set": "needs audiences",
		"global.profile=dev,log.quorum=2":                                 "more than the number of witnesses",
	} {
		_, err := try("", "helm", "install", "quoth", ".", "--namespace=quoth", leastValues, "--set", setting, "--skip-crds")
		expectRefusal(t, err, cause)
	}
}

func TestTheChartRendersTheSameBytesAndNoSecret(t *testing.T) {
	for _, profile := range []string{"default", "dev"} {
		arguments := []string{"template", "quoth", ".", leastValues, "--set=global.image.pullSecrets[0].name=pull,global.profile=" + profile}
		rendered := helm(t, arguments...)
		if rendered != helm(t, arguments...) || strings.Contains(rendered, "\nkind: Secret") {
			t.Errorf("the profile %s differs between two renderings, or has a Secret", profile)
		}
		if isDev := strings.Contains(rendered, "software-tpm") || strings.Contains(rendered, "quoth-dev"); isDev != (profile == "dev") {
			t.Errorf("whether the profile %s has parts of dev: %v", profile, isDev)
		}
	}
}

// A key with nothing after it is a null, which takes Helm's default away.
func TestEmptyValuesAreLikeNone(t *testing.T) {
	nulls := write(t, t.TempDir()+"/nulls.yaml", `
global: {image: {digest: }, commonLabels: , commonAnnotations: , podLabels: , podAnnotations: , podSecurityContext: }
query:
extraObjects:`)
	if helm(t, "template", "quoth", ".", leastValues, "--values", nulls) != helm(t, "template", "quoth", ".", leastValues) {
		t.Fatal("the nulls changed what the chart renders")
	}
}

func TestACompanysValuesReachEveryObject(t *testing.T) {
	rendered := helm(t, "template", "quoth", ".", "--namespace=kube-public", "--no-hooks", "--values=e2e/cluster/company.yaml", "--api-versions=security.openshift.io/v1")
	kinds := map[string]int{}
	var builtIn []string
	for document := range strings.SplitSeq(strings.TrimPrefix(rendered, "---\n"), "\n---\n") {
		var object struct {
			metav1.TypeMeta
			Metadata metav1.ObjectMeta
			Spec     struct{ Template *corev1.PodTemplateSpec }
		}
		check(t, yaml.Unmarshal([]byte(document), &object))
		name := object.Kind + " " + object.Metadata.Name
		if kinds[object.Kind]++; !slices.Contains([]string{"Certificate", "HTTPRoute", "Namespace"}, object.Kind) {
			builtIn = append(builtIn, strings.ReplaceAll(document, "quoth-kube-public-node", "kube-node-lease"))
		}
		if name != "ConfigMap kube-public-extra" && (object.Metadata.Labels["team"] != "risk" || object.Metadata.Annotations["owner"] != "risk@example.org") {
			t.Errorf("%s has the metadata %v", name, object.Metadata)
		}
		pod := object.Spec.Template
		if pod == nil {
			continue
		}
		if pod.Labels["team"] != "risk" || pod.Annotations["sidecar.istio.io/inject"] != "false" || pod.Spec.PriorityClassName == "" {
			t.Errorf("the pods of %s have %v and the priority %q", name, pod.ObjectMeta, pod.Spec.PriorityClassName)
		}
		if security := pod.Spec.SecurityContext; object.Kind != "DaemonSet" && (security.RunAsUser != nil || security.FSGroup != nil) {
			t.Errorf("%s leaves OpenShift no IDs to choose: %v", name, security)
		}
		if image := pod.Spec.Containers[0].Image; !strings.HasPrefix(image, "docker.io/") && !regexp.MustCompile(`^registry.example/.*@sha256:`).MatchString(image) {
			t.Errorf("%s has the image %s", name, image)
		}
	}
	for kind, count := range map[string]int{"Deployment": 7, "PersistentVolumeClaim": 3, "Ingress": 1, "HTTPRoute": 1, "Certificate": 1} {
		if kinds[kind] != count {
			t.Errorf("there are %d of the kind %s", kinds[kind], kind)
		}
	}
	for _, value := range []string{
		"kube-public-extra", `claimName: "our-log"`, "scc:privileged", "iam.gke.io", `"topologyKey":"zone"`, `"key":"edge"`, "loadBalancerSourceRanges", "ProxyProtocol",
	} {
		expect(t, rendered, value)
	}
	_, err := try(strings.Join(builtIn, "\n---\n"), "kubectl", "create", "--dry-run=server", "--filename=-")
	check(t, err)
}
