//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	attestedNodes = "--selector=quoth.node-restriction.kubernetes.io/attested"
	firstKernel   = "kernel 1"
)

// join does what an autoscaler would, and writes no object of Quoth's.
func (s *site) join(t *testing.T) {
	s.node3.powerOn(t, s.node3.grubBoot(firstKernel))
	started := time.Now()
	kubectl(t, "label", "node/node3", "pool=query")
	await(t, "{.status.attestedNodes} {.status.platforms}", `2 ["query"]`, "attestednodepool/query")
	t.Logf("attested %.0f s after it got the label", time.Since(started).Seconds())
	await(t, "{.items[*].metadata.name}", "node2 node3", "nodes", attestedNodes)
	expect(t, kubectl(t, "get", "attestednode/node3", "--output=jsonpath={.status.inspection.boot}"), "grubenv")
	expect(t, kubectl(t, "get", "attestednodepool/query"), "root filesystem")
}

// reboot cuts the power of the only node that serves `staff`.
func (s *site) reboot(t *testing.T) {
	eventually(t, func() error {
		if expiry := fields(t, "{.status.expiresAt}", "attestednode/node2")[0]; expiry <= s.firstExpiry {
			return fmt.Errorf("the first enrolment was never renewed, and still ends at %s", expiry)
		}
		return nil
	})
	const measured = "{.status.inspection.pcrs.9}"
	before, app := fields(t, measured, "attestednode/node2")[0], s.newApp(t, "grpc")
	s.node2.powerOff(t)
	started := time.Now()
	s.node2.powerOn(t, s.node2.grubBoot(firstKernel))
	eventually(t, func() error {
		if fields(t, measured, "attestednode/node2")[0] == before {
			return errors.New("the new boot has not been inspected")
		}
		return app.lookUpIn("staff")
	})
	t.Logf("served again %.0f s after the power came back", time.Since(started).Seconds())
	awaitReason(t, "attestednode/node2", "Attested")
	await(t, "{.status.platforms}", `["query"]`, "attestednodepool/query")
}

// newKernel follows the guide, with the root key out of reach.
func (s *site) newKernel(t *testing.T) {
	root, safe := s.path("keys/root.key"), filepath.Join(t.TempDir(), "root.key")
	run(t, "mv", root, safe)
	defer run(t, "mv", safe, root)
	s.node2.powerOff(t)
	s.node2.powerOn(t, s.node2.grubBoot("kernel 2"))
	expect(t, awaitReason(t, "attestednodepool/query", "BootNotListed"), "node2: its boot differs from the platform query in PCRs 4.")
	await(t, "{.items[*].metadata.name}", "node3", "nodes", attestedNodes)
	app := s.newApp(t, "grpc")
	if app.lookUpIn("staff") == nil {
		t.Fatal("a client took an answer from the unlisted boot")
	}
	eventually(t, app.lookUp)

	started := time.Now()
	s.listBoot(t, "node2", "query.next")
	eventually(t, func() error { return app.lookUpIn("staff") })
	t.Logf("served again %.0f s after its boot was listed", time.Since(started).Seconds())
	awaitReason(t, "attestednodepool/query", "Attested")
}

func (s *site) listBoot(t *testing.T, node, platform string) {
	followGuide(t, filepath.Dir(s.dir), "nodes.md", "Listing a new boot", "NODE", node, "query.2027-01", platform)
}

// changeAndLeave has Keylime notice a change on a running node, which then leaves the pool.
func (s *site) changeAndLeave(t *testing.T) {
	release, verdict := s.holdAnswerFrom(t, "node3")
	changed := time.Now()
	s.node3.extend(t, 4, "another program")
	await(t, "{.items[*].metadata.name}", "node2", "nodes", attestedNodes)
	t.Logf("withdrawn %.0f s after the change", time.Since(changed).Seconds())
	awaitReason(t, "attestednode/node3", "BootNotListed")
	await(t, "{.items[*].metadata.name}", "", "pods", "--selector=app.kubernetes.io/component=query", "--field-selector=spec.nodeName=node3")
	s.awaitSeries(t, `quoth_node_ready{node="node3",reason="BootNotListed"} == 0`)

	s.node3.powerOff(t)
	kubectl(t, "delete", "node/node3")
	await(t, "{.status.nodes} "+readyCondition+".reason}", "1 Attested", "attestednodepool/query")
	eventually(t, func() error {
		if log := s.admin(t, "log", "status"); !regexp.MustCompile(`has expired.*node3 may boot`).MatchString(log) {
			return fmt.Errorf("the enrolment has not ended: %s", log)
		}
		return nil
	})
	release()
	if err := <-verdict; exitCode(err) != 4 || !strings.Contains(err.Error(), "expired") {
		t.Fatalf("an answer that the node had signed before it left gave: %v", err)
	}
	awaitRollouts(t)
	app := s.newApp(t, "grpc")
	check(t, app.intersect())
	output, err := app.try("", "probe", "people")
	check(t, err)
	expect(t, output+"\n", "from node2\n")
}

// holdAnswerFrom starts an intersection with a pod on one node, and keeps the pod's signed answer
// from the client until it is released.
func (s *site) holdAnswerFrom(t *testing.T, node string) (release func(), verdict <-chan error) {
	var names []string
	eventually(t, func() error {
		const pods = "--selector=quoth.internal/dataset=members"
		if names = fields(t, "{.items[?(@.status.containerStatuses[0].ready==true)].metadata.name}", "pods", pods, "--field-selector=spec.nodeName="+node); len(names) == 0 {
			// Pods are only asked to spread.
			kubectl(t, "delete", "pod", fields(t, "{.items[0].metadata.name}", "pods", pods)[0])
			awaitRollouts(t)
			return fmt.Errorf("no pod of the set is on %s", node)
		}
		return nil
	})
	pod, err := url.Parse(forward(t, names[0]))
	check(t, err)
	answered, released, outcome := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(pod)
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
