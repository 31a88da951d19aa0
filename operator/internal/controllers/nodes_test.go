//go:build envtest

package controllers

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/keylime"
)

var (
	zeros = strings.Repeat("0", 64)
	fours = strings.Repeat("4", 64)
)

func TestAttestedNodes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "operator.silenceTolerance=3s")
	inParallel(t, map[string]func(*testing.T){
		"enrolment":     c.aNodeIsLabelledOnlyAfterEveryStep,
		"failure":       c.aFailedNodeIsRevokedUntilItIsReset,
		"new-platform":  c.failingNewValuesRevokesNothing,
		"silence":       c.aSilentNodeIsWithdrawnUntilItPasses,
		"deletion":      c.aNodeOutlastsAnOutageButNotItsAttestedNode,
		"refused-specs": c.theAPIServerRefusesBadAttestedNodes,
	})
}

func (c *cluster) aNodeIsLabelledOnlyAfterEveryStep(t *testing.T) {
	const name = "fresh"
	step := func(wanted state, reason, cause string) *quothv1.AttestedNode {
		t.Helper()
		node := c.awaitNode(t, name, wanted, reason)
		expect(t, message(node.Status.Conditions), cause)
		expectEqual(t, "the label at "+reason, isLabelled(get[corev1.Node](t, c, name)), false)
		return node
	}
	m := c.startMachine(t)
	pcrs, certificate := c.inspect(t, m)
	c.createNode(t, name)
	c.create(t, attestedNode(name, "platforms: [rack]"))
	node := step(stalled, "TPMNotPinned", "spec.ekCertificateSHA256")
	c.patch(t, node, fmt.Sprintf("ekCertificateSHA256: %q", fours))
	step(stalled, "NoPlatform", "quoth platform add")
	c.quoth(t, "platform", "add", "rack", "--level=dev", "--pcrs", pcrs)
	step(waiting, "NoAgent", name)
	c.startAgent(t, name, m)
	step(stalled, "EnrolmentFailed", certificate)
	c.patch(t, node, fmt.Sprintf("ekCertificateSHA256: %q", certificate))
	node = step(waiting, "NotRegistered", "Keylime")
	expect(t, c.quoth(t, "log", "status"), "fresh may boot rack")

	// The operator removes a registration from another TPM.
	c.keylime.register(name, make([]byte, 256))
	c.awaitEvent(t, node, corev1.EventTypeWarning, "OtherTPM")
	step(waiting, "NotRegistered", "Keylime")
	c.keylime.setVerdict(name, keylime.Pending)
	c.keylime.register(name, node.Status.EKModulus)
	step(waiting, "NoRecentQuote", keylime.Pending)
	expect(t, c.keylime.record(name).policy, `"4":["`+zeros+`"]`)

	c.keylime.setVerdict(name, keylime.Pass)
	status := c.awaitNode(t, name, ready, "Attested").Status
	expectEqual(t, "the status", fmt.Sprintln(status.Platforms, status.Verdict, status.ExpiresAt != nil), "[rack] PASS true\n")
	expectEqual(t, "the label", isLabelled(get[corev1.Node](t, c, name)), true)
	c.awaitEvent(t, node, corev1.EventTypeNormal, "Attested")
}

func (c *cluster) aFailedNodeIsRevokedUntilItIsReset(t *testing.T) {
	const name = "failing"
	c.attest(t, name)
	query, sealed := c.podOn(name, "query"), c.podOn(name, "query")
	sealed.Labels[quothv1.SealedLabel] = "0"
	check(t, errors.Join(c.Create(t.Context(), query), c.Create(t.Context(), sealed)))

	c.keylime.setVerdict(name, keylime.Fail)
	node := c.awaitNode(t, name, stalled, quothv1.ReasonRevoked)
	c.awaitEvent(t, node, corev1.EventTypeWarning, quothv1.ReasonRevoked)
	expect(t, c.quoth(t, "log", "show", "node"), "Keylime failed "+name)
	c.awaitWithdrawal(t, name, query)
	expectEqual(t, "the deletion of a pod that signs on a sealed node", get[corev1.Pod](t, c, sealed.Name).DeletionTimestamp, nil)
	expectEqual(t, "Keylime's record", c.keylime.record(name), keylimeNode{verdict: keylime.Fail})

	// The cluster's key is kept off the failed node.
	c.attest(t, "bystander")
	affinity := c.jobs(t, "--name bystander")[0].Spec.Template.Spec.Affinity.NodeAffinity
	expect(t, affinity.RequiredDuringSchedulingIgnoredDuringExecution, "Operator:NotIn,Values:["+name+"]")

	c.expireJobs(t, "--name "+name)
	c.keylime.setVerdict(name, keylime.Pass)
	c.quoth(t, "reset", "node", name)
	c.registerAndPass(t, name)
}

func (c *cluster) failingNewValuesRevokesNothing(t *testing.T) {
	const name = "updated"
	node, pcrs := c.attest(t, name)
	changed := write(t, filepath.Join(t.TempDir(), "pcrs"), strings.Replace(read(t, pcrs), "\n4="+zeros, "\n4="+fours, 1))
	awaitPolicy := func(values ...string) {
		t.Helper()
		eventually(t, func() error {
			if policy := c.keylime.record(name).policy; !strings.Contains(policy, `"4":["`+strings.Join(values, `","`)+`"]`) {
				return fmt.Errorf("the verifier's policy is %s", policy)
			}
			return nil
		})
	}

	// During a planned update, both boots are allowed.
	c.expireJobs(t, "--name "+name)
	c.quoth(t, "platform", "add", "next", "--level=dev", "--pcrs", changed)
	c.patch(t, node, "platforms: [updated, next]")
	awaitPolicy(zeros, fours)
	c.patch(t, node, "platforms: [updated]")
	awaitPolicy(zeros)
	c.awaitNode(t, name, ready, "Attested")

	// By mistake, the node's only platform gets values that the node does not have.
	c.keylime.setVerdict(name, keylime.Pending)
	c.quoth(t, "platform", "add", name, "--level=dev", "--pcrs", changed)
	awaitPolicy(fours)
	c.keylime.setVerdict(name, keylime.Fail)
	c.awaitNode(t, name, stalled, "BootNotListed")
	expectEqual(t, "the label", isLabelled(get[corev1.Node](t, c, name)), false)
	c.keylime.setVerdict(name, keylime.Pass)
	c.quoth(t, "platform", "add", name, "--level=dev", "--pcrs", pcrs)
	awaitPolicy(zeros)
	c.awaitNode(t, name, ready, "Attested")
	expectEqual(t, "the Jobs that revoke it", len(c.jobs(t, "revoke node "+name)), 0)
}

func (c *cluster) aSilentNodeIsWithdrawnUntilItPasses(t *testing.T) {
	const name = "silent"
	c.attest(t, name)
	query := c.podOn(name, "query")
	check(t, c.Create(t.Context(), query))

	c.keylime.setVerdict(name, "TIMEOUT")
	since := c.awaitNode(t, name, waiting, "NoRecentQuote").Status.SilentSince
	c.awaitWithdrawal(t, name, query)
	if silence := metav1.Now().Sub(since.Time); silence < c.settings.Nodes.SilenceTolerance.Duration {
		t.Fatalf("the node was withdrawn after only %s", silence)
	}
	c.keylime.setVerdict(name, keylime.Pass)
	expectEqual(t, "silentSince", c.awaitNode(t, name, ready, "Attested").Status.SilentSince, nil)
	await(t, c, name, isLabelled)
}

func (c *cluster) aNodeOutlastsAnOutageButNotItsAttestedNode(t *testing.T) {
	const name = "leaving"
	node, _ := c.attest(t, name)
	query := c.podOn(name, "query")
	check(t, c.Create(t.Context(), query))

	c.keylime.with(name, func(node *keylimeNode) { node.isUnreachable = true })
	c.awaitNode(t, name, waiting, "KeylimeUnavailable")
	expectEqual(t, "the label", isLabelled(get[corev1.Node](t, c, name)), true)
	expectEqual(t, "the pod's deletion", get[corev1.Pod](t, c, query.Name).DeletionTimestamp, nil)
	c.keylime.with(name, func(node *keylimeNode) { node.isUnreachable = false })

	check(t, c.Delete(t.Context(), node))
	c.awaitWithdrawal(t, name, query)
	eventually(t, func() error {
		if record := c.keylime.record(name); record != (keylimeNode{verdict: keylime.Pass}) {
			return fmt.Errorf("the record in Keylime is still %v", record)
		}
		return nil
	})
	expectEqual(t, "the Jobs that revoke it", len(c.jobs(t, "revoke node "+name)), 0)

	// Nor does the node keep a label that was put back by hand.
	relabelled := get[corev1.Node](t, c, name)
	relabelled.Labels = map[string]string{quothv1.AttestedLabel: "true"}
	check(t, c.Update(t.Context(), relabelled))
	c.awaitWithdrawal(t, name, query)
}

func (c *cluster) theAPIServerRefusesBadAttestedNodes(t *testing.T) {
	for spec, cause := range map[string]string{
		"":                         "spec.platforms: Required",
		"platforms: []":            "at least 1",
		"platforms: [a, a]":        "Duplicate value",
		"platforms: ['two words']": "spec.platforms[0]",
		"platforms: [a], ekCertificateSHA256: abc": "spec.ekCertificateSHA256",
	} {
		expect(t, c.tryCreate(t, attestedNode("bad", spec)), cause)
	}
	expect(t, c.tryCreate(t, attestedNode(strings.Repeat("n", 64), "platforms: [a]")), "at most 63 characters")
}

// TestOtherValues needs a cluster of its own, since these values change how all objects are reconciled.
func TestOtherValues(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "global.profile=dev", "operator.releaseEnclaves=false", "global.quota.bundled=false,global.quota.secret=")
	inParallel(t, map[string]func(*testing.T){
		"dev-profile": func(t *testing.T) {
			m := c.startMachine(t)
			pcrs, _ := c.inspect(t, m)
			write(t, filepath.Join(c.enrolment, "dev.pcrs"), read(t, pcrs))
			c.createNode(t, "any")
			c.startAgent(t, "any", m)
			if node := c.registerAndPass(t, "any"); !slices.Equal(node.Status.Platforms, []string{"dev"}) {
				t.Fatalf("the node may boot %v", node.Status.Platforms)
			}
		},
		"release-by-hand": func(t *testing.T) {
			c.publish(t, "people")
			c.create(t, dataset("people", ""))
			people := c.awaitDataset(t, "people", stalled, "EnclaveNotReleased")
			expectEqual(t, "the objects", c.objects(t, people), "")
			// The message holds the command to run.
			c.quoth(t, strings.Fields(strings.Split(message(people.Status.Conditions), "`")[1])[1:]...)
			get[appsv1.Deployment](t, c, "quoth-people-0")
		},
		"no-quota-store": func(t *testing.T) {
			c.publish(t, "members", "--mode=set", "--batch=16")
			c.create(t, dataset("members", "oprfKeySecret: keys"))
			c.awaitDataset(t, "members", stalled, "QuotaNotShared")
		},
	})
}

func attestedNode(name, spec string) string {
	return fmt.Sprintf("{apiVersion: quoth.internal/v1, kind: AttestedNode, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func (c *cluster) createNode(t *testing.T, name string) {
	check(t, c.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// attest brings a new node to Attested, on a platform of the same name. It also returns the file of that platform's PCRs.
func (c *cluster) attest(t *testing.T, name string) (*quothv1.AttestedNode, string) {
	t.Helper()
	m := c.startMachine(t)
	pcrs, certificate := c.inspect(t, m)
	c.quoth(t, "platform", "add", name, "--level=dev", "--pcrs", pcrs)
	c.createNode(t, name)
	c.startAgent(t, name, m)
	c.create(t, attestedNode(name, fmt.Sprintf("platforms: [%s], ekCertificateSHA256: %q", name, certificate)))
	return c.registerAndPass(t, name), pcrs
}

func (c *cluster) registerAndPass(t *testing.T, name string) *quothv1.AttestedNode {
	t.Helper()
	c.keylime.register(name, c.awaitNode(t, name, waiting, "NotRegistered").Status.EKModulus)
	await(t, c, name, isLabelled)
	return c.awaitNode(t, name, ready, "Attested")
}

func (c *cluster) awaitNode(t *testing.T, name string, wanted state, reason string) *quothv1.AttestedNode {
	t.Helper()
	return await(t, c, name, func(n *quothv1.AttestedNode) bool { return isIn(n, n.Status.Conditions, wanted, reason) })
}

func (c *cluster) awaitWithdrawal(t *testing.T, node string, query *corev1.Pod) {
	t.Helper()
	await(t, c, node, func(n *corev1.Node) bool { return !isLabelled(n) })
	await(t, c, query.Name, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func isLabelled(node *corev1.Node) bool { return node.Labels[quothv1.AttestedLabel] == "true" }
