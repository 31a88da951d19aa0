//go:build cluster

package cluster

import (
	"path/filepath"
	"strings"
	"testing"
)

// proxy runs the example of a pod with the proxy beside an app, whose configuration is read-only.
func (s *site) proxy(t *testing.T) {
	const elsewhere = "--namespace=default"
	kubectl(t, "create", "secret", "generic", "quoth-client", elsewhere, "--from-file="+filepath.Dir(string(s.newApp(t, "grpc"))))
	pod := strings.NewReplacer("REGISTRY", registry, "curlimages/curl", "curl:lab", "ann@example.org", askedKey).Replace(read(t, "examples/proxy/pod.yaml"))
	_, err := try(pod, "kubectl", "create", elsewhere, "--filename=-")
	check(t, err)
	defer kubectl(t, "delete", "pod/app", "secret/quoth-client", elsewhere, "--wait=false")

	// A pod succeeds only once its sidecar has stopped.
	await(t, "{.status.phase}", "Succeeded", "pod/app", elsewhere)
	answer := kubectl(t, "logs", "pod/app", "--container=app", elsewhere)
	expect(t, answer, `"status":"found","value":"town 77 of edition `)
	expect(t, answer, `"level":"host","proven":true`)
	if logged := kubectl(t, "logs", "pod/app", "--container=quoth-proxy", elsewhere); strings.Contains(logged, "example.org") {
		t.Fatalf("the proxy logged a key: %s", logged)
	}
}
