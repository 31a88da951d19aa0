//go:build envtest

package controllers

import (
	"crypto/tls"
	"crypto/x509"
	"reflect"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quoth.invalid/quoth/operator/internal/setup"
)

// setupMakesOnlyWhatIsMissing runs the chart's Job twice, under its own service account.
func (c *cluster) setupMakesOnlyWhatIsMissing(t *testing.T) {
	c.create(t, `{apiVersion: v1, kind: Secret, metadata: {name: registry}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}`)
	c.create(t, "{apiVersion: v1, kind: Secret, metadata: {name: quoth-store-reader}, stringData: {token: supplied}}")
	var arguments []string
	for _, document := range c.render(t, "setup", "global.profile=dev,global.keylime.bundled=true,global.store.bundled=true,global.store.url=http://quoth-store:7881",
		"global.quota.bundled=true,global.quota.secret=quoth-valkey,gateway.tlsSecret=,global.image.pullSecrets[0].name=registry") {
		if job := parse[batchv1.Job](t, document); job.Kind == "Job" {
			arguments = job.Spec.Template.Spec.Containers[0].Command[2:]
		} else {
			c.create(t, document)
		}
	}
	account, err := client.New(c.as("quoth-setup"), client.Options{})
	check(t, err)
	runOnce := func() map[string]map[string][]byte {
		eventually(t, func() error {
			return setup.Setup{Client: account, Settings: c.settings, CLI: "bin/quoth"}.Run(t.Context(), arguments)
		})
		var secrets corev1.SecretList
		check(t, c.List(t.Context(), &secrets))
		found := map[string]map[string][]byte{}
		for _, secret := range secrets.Items {
			found[secret.Namespace+"/"+secret.Name] = secret.Data
		}
		return found
	}
	first := runOnce()
	expectEqual(t, "a second run changes nothing", reflect.DeepEqual(first, runOnce()), true)
	expectEqual(t, "the supplied token", string(first["quoth/quoth-store-reader"]["token"]), "supplied")
	expectEqual(t, "the pull secret's copy", string(first["quoth-node/quoth-pull-registry"][".dockerconfigjson"]), "{}")
	expect(t, string(first["quoth/quoth-witness-key"]["witness.key"]), "PRIVATE+KEY+quoth.invalid/dev/")

	// The agents get Keylime's authority, and none of its keys.
	agents, keylime := first["quoth-node/quoth-keylime-ca"], first["quoth/quoth-keylime-tls"]
	expectEqual(t, "the agents' files", len(agents), 1)
	server, err := tls.X509KeyPair(keylime["server.crt"], keylime["server.key"])
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(agents["ca.crt"])
	_, err = server.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "quoth-keylime.quoth.svc"})
	check(t, err)
}
