//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

// rotateKey follows the guide. Later steps need the new key to renew enrolments and to end one.
func (s *site) rotateKey(t *testing.T) {
	old, file := s.clusterKey(t), s.path("keys/cluster.key")
	s.admin(t, "key", "rotate", file)
	apply(t, kubectl(t, "create", "secret", "generic", "quoth-cluster-key", "--from-file", file, "--dry-run=client", "--output=yaml"))
	label := strings.Join(strings.Split(old, "+")[:2], "+")
	expect(t, s.admin(t, "log", "status"), "key/"+label+"\twas revoked")
	check(t, s.newApp(t, "grpc").intersect())
}

func logVolume() string { return inLab("node1/lib/new/log/log") }

// backUpLog must be called while the log is stopped, since a copy is no snapshot.
func (s *site) backUpLog(t *testing.T) {
	run(t, "cp", "--archive", logVolume(), s.path("backup"))
}

// restoreLog follows the guide, with a backup that lacks entries which a client has seen.
func (s *site) restoreLog(t *testing.T) {
	app := s.newApp(t, "grpc")
	for _, days := range []string{"1d", "2d"} {
		key := s.admin(t, "key", "new", s.path(days+".key"), "--name=auditor-"+days)
		s.admin(t, "grant", "auditor", strings.TrimSpace(key), "--valid-for", days)
	}
	startOperator := stop(t, "operator")
	await(t, "{.items[*].status.active}", "", "jobs")
	check(t, app.lookUp())
	s.admin(t, "log", "watch", "--once", "--dir", s.path("monitor"))

	startLog := stop(t, "log")
	// What the witness knows must come from its volume.
	stop(t, "witness")()
	check(t, os.RemoveAll(logVolume()))
	check(t, os.Rename(s.path("backup"), logVolume()))
	startLog()
	expectRefusal(t, app.lookUp(), "rolled back")
	eventually(t, func() error {
		address := fields(t, "{.items[0].status.podIP}", "pods", "--selector=app.kubernetes.io/component=log")[0]
		metrics := s.call(t, http.MethodGet, "http://"+address+":7880/metrics", "").body
		if strings.Contains(metrics, `quoth_log_witness_requests_total{code="200"`) {
			t.Fatal("the witness cosigned the stale backup")
		}
		if !strings.Contains(metrics, `quoth_log_witness_requests_total{code="409"`) {
			return errors.New("the witness has not refused the stale backup")
		}
		return nil
	})

	t.Log(s.admin(t, "log", "restore", "--from", s.path("monitor/entries.log")))
	check(t, app.lookUp())
	startOperator()
}

// stop scales one of the chart's Deployments to nothing, and returns what brings it back.
func stop(t *testing.T, component string) (start func()) {
	deployment := "deployment/quoth-" + component
	replicas := fields(t, "{.spec.replicas}", deployment)[0]
	kubectl(t, "scale", deployment, "--replicas=0")
	await(t, "{.items[*].metadata.name}", "", "pods", "--selector=app.kubernetes.io/component="+component)
	return func() {
		kubectl(t, "scale", deployment, "--replicas="+replicas)
		kubectl(t, "rollout", "status", deployment, fmt.Sprint("--timeout=", waitTimeout))
	}
}
