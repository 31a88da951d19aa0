//go:build cluster

package cluster

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	attestedNodes = "--selector=quoth.node-restriction.kubernetes.io/attested"
	measurement   = "4444444444444444444444444444444444444444444444444444444444444444"
)

// extend measures another boot loader into a node's PCR 4.
func extend(t *testing.T, node string) {
	socket := filepath.Join(os.Getenv("LAB"), node, "run/quoth-tpm/socket")
	run(t, "tpm2_pcrextend", "--tcti=swtpm:path="+socket, "4:sha256="+measurement)
}

func setSpec(t *testing.T, node, spec string) {
	kubectl(t, "patch", "attestednode/"+node, "--type=merge", `--patch={"spec":`+spec+`}`)
}

// plannedBoot follows the guide for a firmware update, on the first node.
func (s *site) plannedBoot(t *testing.T) {
	// The first enrolment is renewed about now.
	eventually(t, func() error {
		if expiry := fields(t, "{.status.expiresAt}", "attestednode/node2"); len(expiry) == 0 || expiry[0] <= s.firstExpiry {
			return fmt.Errorf("the enrolment still ends at %s", s.firstExpiry)
		}
		return nil
	})
	pcrs := kubectl(t, "get", "configmap/quoth-enrolment", `--output=jsonpath={.data.dev\.pcrs}`)
	updated := sha256.Sum256(append(make([]byte, 32), slices.Repeat([]byte{0x44}, 32)...))
	pcrs = strings.Replace(pcrs, "\n4="+strings.Repeat("0", 64), fmt.Sprintf("\n4=%x", updated), 1)

	setSpec(t, "node1", `{"platforms":["dev","updated"]}`)
	expect(t, awaitReason(t, "attestednode/node1", "NoPlatform"), "quoth platform add")
	s.admin(t, "platform", "add", "updated", "--level=dev", "--pcrs", write(t, s.path("updated.pcrs"), pcrs))
	await(t, "{.status.platforms} {.status.verdict}", `["dev","updated"] PASS`, "attestednode/node1")

	s.underLoad(func(t *testing.T) {
		extend(t, "node1")
		// Keylime now passes the node only if it has seen the new value.
		setSpec(t, "node1", `{"platforms":["updated"]}`)
		await(t, "{.status.platforms} {.status.verdict}", `["updated"] PASS`, "attestednode/node1")
	})(t)
	awaitReason(t, "attestednode/node1", "Attested")
}

// wrongPlatform gives the second node's platform values that it does not have, as an administrator might by mistake.
func (s *site) wrongPlatform(t *testing.T) {
	right := kubectl(t, "get", "configmap/quoth-enrolment", `--output=jsonpath={.data.dev\.pcrs}`)
	s.admin(t, "platform", "add", "dev", "--level=dev", "--pcrs", s.path("updated.pcrs"))
	awaitReason(t, "attestednode/node2", "BootNotListed")
	await(t, "{.items[*].metadata.name}", "node1", "nodes", attestedNodes)
	s.admin(t, "platform", "add", "dev", "--level=dev", "--pcrs", write(t, s.path("dev.pcrs"), right))
	awaitReason(t, "attestednode/node2", "Attested")
}

func (s *site) failNode(t *testing.T) {
	release, verdict := s.holdAnswerFrom(t, "node2")
	changed := time.Now()
	extend(t, "node2")
	eventually(t, func() error {
		if log := s.admin(t, "log", "show", "node"); !strings.Contains(log, "Keylime failed node2") {
			return fmt.Errorf("the node is not revoked: %s", log)
		}
		return nil
	})
	took := time.Since(changed)
	t.Logf("revoked in the log %.0f s after the change", took.Seconds())
	if took > time.Minute {
		t.Error("that is over a minute")
	}

	release()
	if err := <-verdict; exitCode(err) != 4 || !strings.Contains(err.Error(), "was revoked") {
		t.Fatalf("a receipt from before the change gave: %v", err)
	}
	expect(t, awaitReason(t, "attestednode/node2", "Revoked"), "quoth reset node node2")
	await(t, "{.items[*].metadata.name}", "node1", "nodes", attestedNodes)
	await(t, "{.items[*].metadata.name}", "", "pods", "--selector=app.kubernetes.io/component=query", "--field-selector=spec.nodeName=node2")
	awaitRollouts(t)
	app := s.newApp(t, "grpc")
	check(t, app.lookUp())
	check(t, app.intersect())
	output, err := app.try("", "probe", "people")
	check(t, err)
	expect(t, output, "from node1, node1, node1")
}

// holdAnswerFrom starts an intersection with a pod on one node, and keeps the pod's signed answer
// from the client until it is released.
func (s *site) holdAnswerFrom(t *testing.T, node string) (release func(), verdict <-chan error) {
	var address []string
	eventually(t, func() error {
		const pods = "--selector=quoth.internal/dataset=members"
		if address = fields(t, "{.items[?(@.status.containerStatuses[0].ready==true)].status.podIP}", "pods", pods, "--field-selector=spec.nodeName="+node); len(address) == 0 {
			// Pods are only asked to spread.
			kubectl(t, "delete", "pod", fields(t, "{.items[0].metadata.name}", "pods", pods)[0])
			awaitRollouts(t)
			return fmt.Errorf("no pod of the set is on %s", node)
		}
		return nil
	})
	answered, released, outcome := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "http", Host: address[0] + ":7878"})
			request.Out.Header.Set("Quoth-Identity", "app")
		},
		ModifyResponse: func(response *http.Response) error {
			if !strings.HasSuffix(response.Request.URL.Path, "/exchange") {
				return nil
			}
			whole, err := httputil.DumpResponse(response, true)
			if err == nil && strings.Contains(string(whole), `"receipt"`) {
				close(answered)
				select {
				case <-released:
				case <-t.Context().Done():
				}
			}
			return err
		},
	})
	t.Cleanup(proxy.Close)
	app := s.newApp(t, "rest")
	write(t, string(app), strings.Replace(read(t, string(app)), `psi = "`+gatewayURL, `psi = "`+proxy.URL, 1))
	go func() { outcome <- app.intersect() }()
	select {
	case <-answered:
	case err := <-outcome:
		t.Fatalf("the answer was not held: %v", err)
	}
	return func() { close(released) }, outcome
}

func (s *site) restoreNode(t *testing.T) {
	// A software TPM that starts again has its PCRs as after a reboot.
	kubectl(t, "delete", "pods", "--namespace=quoth-node", "--selector=app.kubernetes.io/component=software-tpm", "--field-selector=spec.nodeName=node2")
	kubectl(t, "rollout", "status", "--namespace=quoth-node", "daemonset/quoth-node-agent")
	await(t, "{.status.numberReady}", "2", "--namespace=quoth-node", "daemonset/quoth-software-tpm")
	awaitReason(t, "attestednode/node2", "Revoked")

	setSpec(t, "node2", fmt.Sprintf(`{"ekCertificateSHA256":%q}`, measurement))
	s.admin(t, "reset", "node", "node2")
	_, hash, _ := strings.Cut(awaitReason(t, "attestednode/node2", "EnrolmentFailed"), "another TPM answered than the one that was meant: its certificate's hash is ")
	await(t, "{.items[*].metadata.name}", "node1", "nodes", attestedNodes)
	setSpec(t, "node2", fmt.Sprintf(`{"ekCertificateSHA256":%q}`, hash))
	awaitReason(t, "attestednode/node2", "Attested")
	await(t, "{.items[*].metadata.name}", "node1 node2", "nodes", attestedNodes)
}
