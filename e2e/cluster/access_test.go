//go:build cluster

package cluster

import (
	"bufio"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// access also leaves the Dataset `staff`, which only the second node serves.
func (s *site) access(t *testing.T) {
	apply(t, dataset("staff", "replicas: 1, nodeSelector: {kubernetes.io/hostname: node2}, access: [{claim: groups, values: [fraud]}]"))
	s.admin(t, "publish", s.path("people.csv"), "--name=staff", "--value=town", "--wait", "--wait-timeout=240")
	outsider := s.token("outsider")
	for _, protocol := range []string{"grpc", "rest"} {
		check(t, s.newApp(t, protocol).lookUpIn("staff"))
		refused := s.newAppAs(t, protocol, outsider)
		check(t, refused.lookUp())
		expectRefusal(t, refused.lookUpIn("staff"), "token")
	}

	// Neither another dataset's name in a header, nor a way around the gateway, gets the outsider in.
	pod := forward(t, fields(t, "{.items[0].metadata.name}", "pods", "--selector=quoth.internal/dataset=staff")[0])
	headers := []string{"Authorization", "Bearer " + outsider, "Quoth-Dataset", "people", "Quoth-Cluster", "dataset/people", "Quoth-Identity", "app"}
	for _, base := range []string{gatewayURL, pod} {
		s.call(t, http.MethodPost, base+"/v1/datasets/staff/shards/0/exchange", "{}", headers...).expect(t, http.StatusForbidden, "token")
		s.call(t, http.MethodPost, base+"/v1/datasets/staff/shards/0/exchange", "{}").expect(t, http.StatusUnauthorized, "")
	}
	s.call(t, http.MethodGet, s.shardURL(t, "staff"), "", headers...).expect(t, http.StatusUnauthorized, "the store's token")
}

// forward gives a URL for a query pod's API, which passes neither the gateway nor the network's policies.
func forward(t *testing.T, pod string) string {
	command := exec.CommandContext(t.Context(), "kubectl", "--namespace=quoth", "port-forward", pod, ":7878")
	output, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	return "http://" + strings.Fields(line)[2]
}
