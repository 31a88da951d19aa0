//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// callers says who may reach each port. Every other pod must be refused. The pod `stranger` is in another namespace.
var callers = map[string]string{
	"gateway:8443":    "stranger gateway keylime log node-agent operator store valkey web",
	"gateway:8080":    "",
	"gateway:9090":    "query",
	"query:7878":      "gateway",
	"query:9090":      "operator",
	"operator:7882":   "gateway",
	"operator:9090":   "",
	"log:7880":        "build-job cli-job gateway log-job operator prune-job query store",
	"witness:7884":    "log",
	"store:7881":      "build-job gateway log-job prune-job query",
	"valkey:6379":     "query",
	"keylime:8881":    "node-agent operator",
	"web:7883":        "gateway",
	"node-agent:7879": "cli-job",
	"node-agent:9090": "",
	// This is the outside witness. The pods that hold OPRF keys or the cluster's key must not reach the outside.
	"outside:7884": "stranger gateway keylime log node-agent operator store valkey web",
}

// networkPolicies tries every port from inside every kind of pod.
func networkPolicies(t *testing.T) {
	// The operator's Jobs end too soon, so idle pods have their labels.
	const idle = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "namespace": %q, "labels": {"app.kubernetes.io/name": "quoth", "app.kubernetes.io/component": %q}},
		"spec": {"terminationGracePeriodSeconds": 0, "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "containers": [{
		"name": "idle", "image": "pause:lab", "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`
	addresses := map[string]string{"outside": hub}
	// The stranger borrows the gateway's labels, which must count only in the release's namespace.
	pods := [][3]string{{"stranger", "default", "gateway"}}
	for job := range strings.FieldsSeq("build-job cli-job log-job prune-job") {
		pods = append(pods, [3]string{job, "quoth", job})
	}
	for _, pod := range pods {
		_, err := try(fmt.Sprintf(idle, pod[0], pod[1], pod[2]), "kubectl", "create", "--filename=-")
		check(t, err)
		defer kubectl(t, "delete", "pod/"+pod[0], "--namespace="+pod[1], "--wait=false")
	}
	for _, pod := range pods {
		await(t, "{.status.phase}", "Running", "pod/"+pod[0], "--namespace="+pod[1])
		addresses[pod[0]] = fields(t, "{.status.podIP}", "pod/"+pod[0], "--namespace="+pod[1])[0]
	}
	for component := range strings.FieldsSeq("gateway keylime log node-agent operator query store valkey web witness") {
		addresses[component] = fields(t, "{.items[0].status.podIP}", "pods", "--all-namespaces",
			"--selector=app.kubernetes.io/component="+component, "--field-selector=status.phase=Running,metadata.name!=stranger")[0]
	}

	// The firewall takes a moment to learn of the new pods.
	eventually(t, func() error {
		var tries sync.WaitGroup
		wrong := make(chan error, len(addresses)*len(callers))
		for source, address := range addresses {
			if source == "outside" {
				continue
			}
			namespace := networkOf(t, address)
			for target, allowed := range callers {
				component, port, _ := strings.Cut(target, ":")
				if component == source {
					continue
				}
				tries.Go(func() {
					if err := dialFrom(namespace, net.JoinHostPort(addresses[component], port)); (err == nil) != slices.Contains(strings.Fields(allowed), source) {
						wrong <- fmt.Errorf("from %s to %s: %v", source, target, err) //nolint:errorlint // It may be nil.
					}
				})
			}
		}
		tries.Wait()
		close(wrong)
		var all error
		for err := range wrong {
			all = errors.Join(all, err)
		}
		return all
	})
}

// networkOf finds the network namespace that has an address.
func networkOf(t *testing.T, address string) string {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if routes, _ := os.ReadFile(process + "/net/fib_trie"); strings.Contains(string(routes), "|-- "+address+"\n") {
			return process + "/ns/net"
		}
	}
	t.Fatalf("no process has the address %s", address)
	return ""
}

// dialFrom must have a goroutine of its own, whose thread is left in the namespace and ends with it.
func dialFrom(namespace, address string) error {
	runtime.LockOSThread()
	file, err := os.Open(namespace)
	if err != nil {
		panic(err)
	}
	if err := errors.Join(unix.Setns(int(file.Fd()), unix.CLONE_NEWNET), file.Close()); err != nil {
		panic(err)
	}
	connection, err := net.DialTimeout("tcp", address, 3*time.Second)
	if err != nil {
		return err
	}
	return connection.Close()
}
