//go:build envtest

package controllers

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

func TestPools(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	inParallel(t, map[string]func(*testing.T){
		"life":          c.aPoolListsOnlyItsFirstBoot,
		"replacement":   c.aReplacedMachineEndsTheOldEnrolment,
		"no-event-log":  c.aFirstBootNeedsItsEventLog,
		"mistakes":      c.aWrongPoolDisturbsNoNode,
		"cloud":         c.aCloudVouchesForABareKey,
		"refused-specs": c.theAPIServerRefusesBadPools,
	})
}

func (c *cluster) aPoolListsOnlyItsFirstBoot(t *testing.T) {
	c.create(t, pool("fleet", ""))
	expect(t, message(c.awaitPool(t, "fleet", waiting, "NoNodes").Status.Conditions), "pool=fleet")
	c.join(t, "fleet", "first", c.startMachine(t))
	c.awaitPool(t, "fleet", ready, "Attested")
	expect(t, c.quoth(t, "log", "show", "platform/fleet"), "level host")
	c.join(t, "fleet", "second", c.startMachine(t))
	await(t, c, "second", isLabelled)

	upgraded := c.startMachine(t)
	upgraded.extend(t, 4)
	c.join(t, "fleet", "upgraded", upgraded)
	stalledPool := c.awaitPool(t, "fleet", stalled, quothv1.ReasonBootNotListed)
	expect(t, message(stalledPool.Status.Conditions), "upgraded: its boot differs from the platform fleet in PCRs 4.")
	expect(t, message(stalledPool.Status.Conditions), "quoth platform add fleet.NEW")
	boot := write(t, filepath.Join(t.TempDir(), "boot"), get[quothv1.AttestedNode](t, c, "upgraded").Status.Inspection.Boot)
	c.quoth(t, "platform", "add", "fleet.2", "--level=host", "--pcrs", boot)
	status := await(t, c, "fleet", func(p *quothv1.AttestedNodePool) bool { return p.Status.AttestedNodes == 3 }).Status
	expectEqual(t, "the platforms", fmt.Sprint(status.Platforms), "[fleet fleet.2]")

	// One node is deleted, and another loses the pool's label.
	check(t, c.Delete(t.Context(), get[corev1.Node](t, c, "first")))
	check(t, c.Patch(t.Context(), get[corev1.Node](t, c, "second"), client.RawPatch("application/merge-patch+json", []byte(`{"metadata":{"labels":{"pool":null}}}`))))
	c.awaitLapse(t, "first")
	c.awaitLapse(t, "second")
	await(t, c, "second", func(n *corev1.Node) bool { return len(n.Labels) == 0 })

	// A revoked boot is not listed again as a first boot.
	c.quoth(t, "revoke", "platform", "fleet")
	c.quoth(t, "revoke", "platform", "fleet.2")
	expect(t, message(c.awaitPool(t, "fleet", stalled, "NoPlatform").Status.Conditions), "none of its platforms is live")
	await(t, c, "upgraded", func(n *corev1.Node) bool { return !isLabelled(n) })
	expectEqual(t, "the Jobs that list a boot", len(c.jobs(t, "platform add fleet")), 1)

	check(t, c.Delete(t.Context(), stalledPool))
	c.awaitLapse(t, "upgraded")

	// Nor does a new pool give that node a second first boot.
	c.create(t, strings.Replace(pool("successor", ""), "pool: successor", "pool: fleet", 1))
	expect(t, message(c.awaitPool(t, "successor", stalled, "NoPlatform").Status.Conditions), "upgraded was enrolled before")
}

func (c *cluster) aReplacedMachineEndsTheOldEnrolment(t *testing.T) {
	c.create(t, pool("repaired", ""))
	c.join(t, "repaired", "recreated", c.startMachine(t))
	old := c.awaitNode(t, "recreated", ready, "Attested").Status.Subject
	replacement := c.startMachine(t)
	c.startAgent(t, "recreated", replacement)
	await(t, c, "recreated", func(n *quothv1.AttestedNode) bool {
		return n.Status.Subject != old && isIn(n, n.Status.Conditions, ready, "Attested")
	})
	expect(t, c.quoth(t, "log", "status"), old+"\thas expired")

	c.join(t, "repaired", "clone", replacement)
	expect(t, message(c.awaitNode(t, "clone", stalled, "SameTPM").Status.Conditions), "enrolled as recreated")

	// A revocation holds against another certificate under the same name.
	c.quoth(t, "revoke", "node", "recreated")
	third := c.startMachine(t)
	_, certificate := c.inspect(t, third)
	c.startAgent(t, "recreated", third)
	await(t, c, "recreated", func(n *quothv1.AttestedNode) bool {
		return n.Status.Inspection.EKCertificateSHA256 == certificate && isIn(n, n.Status.Conditions, stalled, quothv1.ReasonRevoked)
	})
}

func (c *cluster) aFirstBootNeedsItsEventLog(t *testing.T) {
	c.create(t, pool("unexplained", ""))
	m := c.startMachine(t)
	m.extend(t, 8)
	c.join(t, "unexplained", "silent", m)
	status := c.awaitPool(t, "unexplained", stalled, "NoPlatform").Status
	expect(t, message(status.Conditions), "silent gave no event log")
	expect(t, status.NotCovered, "command line")
}

func (c *cluster) aWrongPoolDisturbsNoNode(t *testing.T) {
	c.create(t, pool("steady", ""))
	c.join(t, "steady", "serving", c.startMachine(t))
	steady, query := c.awaitPool(t, "steady", ready, "Attested"), c.podOn("serving", "query")
	check(t, c.Create(t.Context(), query))
	c.patch(t, steady, "platforms: [misspelt]")
	expect(t, message(c.awaitPool(t, "steady", stalled, "NoPlatform").Status.Conditions), "misspelt is not in the log")

	c.createNode(t, "keys", "pool", "control")
	c.createNode(t, "foreign", "pool", "foreign")
	c.create(t, attestedNode("foreign", "platforms: [a], releaseNamespace: staging"))
	c.createNode(t, "pinned", "pool", "pinned")
	c.create(t, attestedNode("pinned", fmt.Sprintf("platforms: [a], ekCertificateSHA256: %q", fours)))
	for name, wrong := range map[string]struct{ selector, reason, cause string }{
		"twin":      {"pool: steady", "NodeTaken", "serving is in the pool steady"},
		"poacher":   {"pool: foreign", "NodeTaken", "in the namespace staging"},
		"unpinning": {"pool: pinned", "NodeTaken", "names a TPM"},
		"greedy":    {"pool: control", "ControlNode", "the cluster's keys"},
		"malformed": {"pool: two words", "Invalid", "two words"},
	} {
		c.create(t, strings.Replace(pool(name, ""), "pool: "+name, wrong.selector, 1))
		expect(t, message(c.awaitPool(t, name, stalled, wrong.reason).Status.Conditions), wrong.cause)
	}
	expectEqual(t, "the label", isLabelled(get[corev1.Node](t, c, "serving")), true)
	expectEqual(t, "the pod's deletion", get[corev1.Pod](t, c, query.Name).DeletionTimestamp, nil)
	expectEqual(t, "the conditions of another release's node", len(get[quothv1.AttestedNode](t, c, "foreign").Status.Conditions), 0)

	// A right pool still gets its first boot listed, in a log that has other nodes.
	c.create(t, pool("later", ""))
	c.join(t, "later", "latecomer", c.startMachine(t))
	c.awaitPool(t, "later", ready, "Attested")
}

// awsKeys maps an instance to what the stand-in for EC2 says that its key is.
var awsKeys sync.Map

// standInForAWS points the whole process at a server on loopback.
func standInForAWS() (stop func()) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key, exists := awsKeys.Load(r.FormValue("InstanceId")); exists {
			_, _ = fmt.Fprintf(w, "<GetInstanceTpmEkPubResponse><keyValue>%s</keyValue></GetInstanceTpmEkPubResponse>", key)
		} else {
			http.Error(w, "UnauthorizedOperation", http.StatusForbidden)
		}
	}))
	for name, value := range map[string]string{
		"ENDPOINT_URL": server.URL, "REGION": "eu-west-1", "ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "secret", "EC2_METADATA_DISABLED": "true",
	} {
		_ = os.Setenv("AWS_"+name, value)
	}
	return server.Close
}

func (c *cluster) aCloudVouchesForABareKey(t *testing.T) {
	c.create(t, pool("elastic", "cloud: {provider: aws}"))
	m, impostor := c.startMachine(t), c.startMachine(t)
	keyOf := func(m *machine) string {
		file := filepath.Join(m.dir, "ek.der")
		m.tool(t, "readpublic", "--object-context=0x81010001", "--format=der", "--output", file)
		return base64.StdEncoding.EncodeToString([]byte(read(t, file)))
	}
	c.join(t, "elastic", "instance", m)
	c.patch(t, get[corev1.Node](t, c, "instance"), "providerID: aws:///eu-west-1a/i-01")
	await(t, c, "instance", func(n *quothv1.AttestedNode) bool {
		return isIn(n, n.Status.Conditions, stalled, "NoEndorsementKey") && strings.Contains(message(n.Status.Conditions), "UnauthorizedOperation")
	})
	awsKeys.Store("i-01", keyOf(impostor))
	c.awaitNode(t, "instance", stalled, "InspectionFailed")
	awsKeys.Store("i-01", keyOf(m))
	c.expireJobs(t, "inspect "+m.enroller())
	subject := c.awaitNode(t, "instance", ready, "Attested").Status.Subject
	expect(t, c.quoth(t, "log", "show", subject, "--json"), `"cloud":"aws"`)
}

func (c *cluster) theAPIServerRefusesBadPools(t *testing.T) {
	for spec, cause := range map[string]string{
		"platforms: []":                      "at least 1",
		"cloud: {provider: gcp}":             "give a project for gcp",
		"cloud: {provider: aws, project: p}": "none for aws",
		"cloud: {provider: azure}":           "supported values",
	} {
		expect(t, c.tryCreate(t, pool("bad", spec)), cause)
	}
	expect(t, c.tryCreate(t, pool("a.b", "")), "platforms are named after it")
	expect(t, c.tryCreate(t, strings.Replace(pool("all", ""), "pool: all", "", 1)), "at least 1 properties")
	c.create(t, pool("fixed", ""))
	expect(t, c.tryPatch(t, get[quothv1.AttestedNodePool](t, c, "fixed"), "nodeSelector: {pool: fixde}"), "nodeSelector cannot change")
}

// pool selects the nodes whose label `pool` is its name.
func pool(name, spec string) string {
	return fmt.Sprintf("{apiVersion: quoth.internal/v1, kind: AttestedNodePool, metadata: {name: %s}, spec: {nodeSelector: {pool: %[1]s}, %s}}", name, spec)
}

// join adds a node, as an autoscaler would. Its agent starts once the operator has given it the label that the DaemonSet selects.
func (c *cluster) join(t *testing.T, pool, name string, m *machine) {
	t.Helper()
	c.createNode(t, name, "pool", pool)
	await(t, c, name, func(n *corev1.Node) bool { return n.Labels[c.settings.Nodes.MemberLabel] == "true" })
	c.startAgent(t, name, m)
}

func (c *cluster) awaitPool(t *testing.T, name string, wanted state, reason string) *quothv1.AttestedNodePool {
	t.Helper()
	return await(t, c, name, func(p *quothv1.AttestedNodePool) bool { return isIn(p, p.Status.Conditions, wanted, reason) })
}

// awaitLapse waits until a node has neither an AttestedNode nor a live enrolment, and has not been revoked.
func (c *cluster) awaitLapse(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() error {
		if err := c.Get(t.Context(), client.ObjectKey{Name: name}, &quothv1.AttestedNode{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the AttestedNode %s is still there: %v", name, err) //nolint:errorlint // It is usually nil.
		}
		for line := range strings.Lines(c.quoth(t, "log", "status")) {
			if strings.Contains(line, "\t"+name+" may boot") && strings.Contains(line, "\thas expired") {
				return nil
			}
		}
		return fmt.Errorf("the enrolment of %s has not ended", name)
	})
}
