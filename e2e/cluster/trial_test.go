//go:build cluster

package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"
)

const trial = "--namespace=trial"

// trial installs a second release, in the dev profile, on the node that has left the first one's pool.
func (s *site) trial(t *testing.T) {
	_, err := try("", "helm", "install", "quoth", ".", trial, "--set=global.profile=dev")
	expectRefusal(t, err, "holds another release")
	s.node3.powerOn(t, nil)
	provideVolumes(t, "trial", "trial")
	helm(t, "install", "quoth", ".", trial, "--create-namespace", labImages, "--set=global.profile=dev,global.image.prefix="+registry,
		`--set=global.control.nodeSelector.pool=control,node-agent.nodeSelector.kubernetes\.io/hostname=node3,keylime.quoteInterval=5`,
		"--set=operator.replicas=1,gateway.replicas=1,gateway.workers=1,gateway.proxyProtocol=true,global.web=false", "--wait", "--timeout=6m")
	helm(t, "test", "quoth", trial, "--timeout=5m")
	expect(t, kubectl(t, "logs", "quoth-test", "--container=probe", trial), "helm-test version 1 verified at level dev")
	await(t, "{.items[*].spec.releaseNamespace} {.items[*].status.verdict}", "quoth trial PASS PASS", "attestednodes")
	check(t, s.newApp(t, "grpc").lookUp())
	_, err = tryKubectl("", "delete", "attestednode/node2", "--as=system:serviceaccount:trial:quoth-operator")
	expectRefusal(t, err, "another release's AttestedNodes")

	// This gateway stands behind a load balancer that speaks the PROXY protocol.
	authority, err := base64.StdEncoding.DecodeString(fields(t, `{.data.ca\.crt}`, "secret/quoth-dev-tls", trial)[0])
	check(t, err)
	settings := &tls.Config{RootCAs: x509.NewCertPool()}
	settings.RootCAs.AppendCertsFromPEM(authority)
	for preamble, isServed := range map[string]bool{"PROXY TCP4 192.0.2.7 192.0.2.1 50000 443\r\n": true, "": false} {
		dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
			connection, err := new(net.Dialer).DialContext(ctx, network, "quoth-gateway.trial.svc.cluster.local:443")
			if err == nil {
				_, err = fmt.Fprint(connection, preamble)
			}
			return connection, err
		}
		balancer := http.Client{Transport: &http.Transport{DialContext: dial, TLSClientConfig: settings}, Timeout: time.Minute}
		response, err := balancer.Get("https://localhost/log/checkpoint")
		if (err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK) != isServed {
			t.Errorf("after %q, the gateway gave %v, %v", preamble, response, err)
		}
	}

	helm(t, "uninstall", "quoth", trial)
	kubectl(t, "delete", "attestednode/node3")
}
