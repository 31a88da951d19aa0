//go:build envtest

package controllers

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/keylime"
)

const attestedLabel = "quoth.node-restriction.kubernetes.io/attested"

var (
	zeros = strings.Repeat("0", 64)
	fours = strings.Repeat("4", 64)
)

func TestAttestedNodes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "operator.silenceTolerance=3s")
	inParallel(t, map[string]func(*testing.T){
		"enrolment":     c.aNodeIsLabelledOnlyAfterEveryStep,
		"unlisted-boot": c.anUnlistedBootIsOutOfServiceUntilItIsListed,
		"false-alarm":   c.aGoodBootThatKeylimeFailsComesBack,
		"revocation":    c.aRevokedNodeStaysOutUntilItIsReset,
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
	step(waiting, "NoAgent", name)
	c.startAgent(t, name, m)
	step(stalled, "InspectionFailed", certificate)
	c.patch(t, node, fmt.Sprintf("ekCertificateSHA256: %q", certificate))
	step(stalled, "NoPlatform", "quoth platform add")
	c.keylime.setVerdict(name, keylime.Pending)
	c.quoth(t, "platform", "add", "rack", "--level=dev", "--pcrs", pcrs)
	step(waiting, "NoRecentQuote", keylime.Pending)
	expect(t, c.quoth(t, "log", "status"), "fresh may boot rack")
	expect(t, c.keylime.record(name).policy, `"4":["`+zeros+`"]`)

	c.keylime.setVerdict(name, keylime.Pass)
	status := c.awaitNode(t, name, ready, "Attested").Status
	expectEqual(t, "the status", fmt.Sprintln(status.Platforms, status.Verdict, status.ExpiresAt != nil), "[rack] PASS true\n")
	expectEqual(t, "the label", isLabelled(get[corev1.Node](t, c, name)), true)
	c.awaitEvent(t, node, corev1.EventTypeNormal, "Attested")
}

func (c *cluster) anUnlistedBootIsOutOfServiceUntilItIsListed(t *testing.T) {
	const name = "changed"
	_, m := c.attest(t, name)
	query, sealed := c.podOn(name, "query"), c.podOn(name, "query")
	sealed.Labels[quothv1.SealedLabel] = "0"
	check(t, errors.Join(c.Create(t.Context(), query), c.Create(t.Context(), sealed)))

	m.extend(t, 4)
	c.keylime.setVerdict(name, keylime.Fail)
	node := c.awaitNode(t, name, stalled, quothv1.ReasonBootNotListed)
	expect(t, message(node.Status.Conditions), "differs from the platform changed in PCRs 4.")
	c.awaitWithdrawal(t, name, query)
	expectEqual(t, "the deletion of a pod that signs on a sealed node", get[corev1.Pod](t, c, sealed.Name).DeletionTimestamp, nil)

	// The cluster's key is kept off that node.
	c.attest(t, "bystander")
	affinity := c.jobs(t, "--name bystander")[0].Spec.Template.Spec.Affinity.NodeAffinity
	expect(t, affinity.RequiredDuringSchedulingIgnoredDuringExecution, "Operator:NotIn,Values:["+name+"]")

	c.keylime.setVerdict(name, keylime.Pass)
	c.quoth(t, "platform", "add", "next", "--level=dev", "--pcrs", write(t, filepath.Join(m.dir, "next"), node.Status.Inspection.Boot))
	c.patch(t, node, "platforms: [changed, next]")
	expectEqual(t, "the boot", c.awaitNode(t, name, ready, "Attested").Status.Platform, "next")
	await(t, c, name, isLabelled)

	// The old platform can be revoked while the spec still names it.
	c.quoth(t, "revoke", "platform", name)
	await(t, c, name, func(n *quothv1.AttestedNode) bool {
		return len(n.Status.Platforms) == 1 && isIn(n, n.Status.Conditions, ready, "Attested")
	})
}

// Keylime fails a node whose count of restarts has fallen, which a suspension and then a reboot bring about.
func (c *cluster) aGoodBootThatKeylimeFailsComesBack(t *testing.T) {
	const name = "resumed"
	c.attest(t, name)
	c.keylime.setVerdict(name, keylime.Fail)
	await(t, c, name, func(n *corev1.Node) bool { return !isLabelled(n) })
	c.keylime.setVerdict(name, keylime.Pass)
	await(t, c, name, isLabelled)
	expectEqual(t, "the Jobs that enrol it", len(c.jobs(t, "--name "+name)), 1)
}

func (c *cluster) aRevokedNodeStaysOutUntilItIsReset(t *testing.T) {
	const name = "stolen"
	node, _ := c.attest(t, name)
	query := c.podOn(name, "query")
	check(t, c.Create(t.Context(), query))
	c.quoth(t, "revoke", "node", name)
	c.awaitEvent(t, node, corev1.EventTypeWarning, quothv1.ReasonRevoked)
	c.awaitWithdrawal(t, name, query)
	expectEqual(t, "Keylime's record", c.keylime.record(name), keylimeNode{verdict: keylime.Pass})

	c.expireJobs(t, "--name "+name)
	c.quoth(t, "reset", "node", name)
	await(t, c, name, isLabelled)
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
	c.awaitLapse(t, name)

	// Nor does the node keep a label that was put back by hand.
	relabelled := get[corev1.Node](t, c, name)
	relabelled.Labels = map[string]string{attestedLabel: "true"}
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
	c := newCluster(t, "operator.releaseEnclaves=false", "global.quota.bundled=false,global.quota.secret=",
		"gateway.jwt.issuer=https://id.invalid,gateway.jwt.audiences={quoth},gateway.jwt.jwksURL=https://id.invalid/keys",
		"global.commonLabels.team=risk,global.podAnnotations.mesh=off,global.priorityClassName=high",
		"query.tolerations[0].key=chart,query.tolerations[0].operator=Exists",
		"query.topologySpreadConstraints[0].topologyKey=zone,query.topologySpreadConstraints[0].maxSkew=1,query.topologySpreadConstraints[0].whenUnsatisfiable=DoNotSchedule")
	inParallel(t, map[string]func(*testing.T){
		"setup": c.setupMakesOnlyWhatIsMissing,
		"release-by-hand": func(t *testing.T) {
			c.publish(t, "people")
			c.create(t, dataset("people", "tolerations: [{key: own, operator: Exists}], access: [{claim: groups, values: [a, $(B)]}]"))
			people := c.awaitDataset(t, "people", stalled, "EnclaveNotReleased")
			expectEqual(t, "the objects", c.objects(t, people), "")
			// The message holds the command to run.
			c.quoth(t, strings.Fields(strings.Split(message(people.Status.Conditions), "`")[1])[1:]...)

			deployment := get[appsv1.Deployment](t, c, "quoth-people-0")
			pod := deployment.Spec.Template
			expect(t, server(deployment), "--jwt-audience=quoth --allow=groups=a --allow=groups=$$(B)")
			expectEqual(t, "the chart's values", fmt.Sprintln(deployment.Labels["team"], pod.Labels["team"], pod.Annotations["mesh"], pod.Spec.PriorityClassName), "risk risk off high\n")
			expectEqual(t, "the tolerations", pod.Spec.Tolerations[0].Key+" "+pod.Spec.Tolerations[1].Key, "chart own")
			expectEqual(t, "the spread", pod.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels[quothv1.DatasetLabel], "people")
			// A selector cannot change, so it must not hold a label that an upgrade might.
			expectEqual(t, "a common label in the selector", deployment.Spec.Selector.MatchLabels["team"], "")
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

// createNode takes a label's name and value, or nothing.
func (c *cluster) createNode(t *testing.T, name string, label ...string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if label != nil {
		node.Labels = map[string]string{label[0]: label[1]}
	}
	check(t, c.Create(t.Context(), node))
}

// attest brings a new node to Attested, on a platform of the same name.
func (c *cluster) attest(t *testing.T, name string) (*quothv1.AttestedNode, *machine) {
	t.Helper()
	m := c.startMachine(t)
	pcrs, certificate := c.inspect(t, m)
	c.quoth(t, "platform", "add", name, "--level=dev", "--pcrs", pcrs)
	c.createNode(t, name)
	c.startAgent(t, name, m)
	c.create(t, attestedNode(name, fmt.Sprintf("platforms: [%s], ekCertificateSHA256: %q", name, certificate)))
	await(t, c, name, isLabelled)
	return c.awaitNode(t, name, ready, "Attested"), m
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

func isLabelled(node *corev1.Node) bool { return node.Labels[attestedLabel] == "true" }
