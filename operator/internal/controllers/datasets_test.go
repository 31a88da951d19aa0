//go:build envtest

package controllers

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

func TestDatasets(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	inParallel(t, map[string]func(*testing.T){
		"lookup":         c.aLookupDatasetFollowsTheLog,
		"ranges":         c.oldPodsStayUntilOtherRangesServe,
		"ranges-failing": c.aRangeThatCannotLoadKeepsTheOldPods,
		"engine":         c.aChangeOfEngineKeepsTheServer,
		"set":            c.aSetGetsOnlyItsOwnKeys,
		"circuit":        c.aCircuitStallsOnceItsEnclaveIsRevoked,
		"outside":        c.anOutsideSchemeGetsNoPods,
		"scaling":        c.scalingFollowsTheSpecAndTheAutoscaler,
		"sealed":         c.sealedNodesGetADeploymentForEachReplica,
		"retention":      c.aRetentionPrunesRetiredVersions,
		"invalid-spec":   c.anInvalidSpecLeavesThePodsUnchanged,
		"no-issuer":      c.rulesOfAccessNeedAnIssuer,
		"duplicate":      c.aDuplicateTakesOverOnceTheFirstIsDeleted,
		"pod-problems":   c.theStatusSaysWhyPodsDoNotServe,
		"refused-specs":  c.theAPIServerRefusesBadDatasets,
	})
}

func (c *cluster) aLookupDatasetFollowsTheLog(t *testing.T) {
	c.create(t, dataset("people", ""))
	people := c.awaitDataset(t, "people", waiting, "NotPublished")
	c.awaitEvent(t, people, corev1.EventTypeNormal, "NotPublished")

	c.publish(t, "people", "--shards=2")
	c.awaitObjects(t, people, "Deployment/0 Deployment/1 PodDisruptionBudget/0 PodDisruptionBudget/1 Service/0 Service/1")
	first := get[appsv1.Deployment](t, c, "quoth-people-0")
	expectEqual(t, "the pods' node label", first.Spec.Template.Spec.NodeSelector[attestedLabel], "true")
	expectEqual(t, "the Jobs that release the enclave", len(c.jobs(t, "--scheme sealpir")), 1)

	node := c.startMachine(t)
	c.startPod(t, node, "quoth-people-0")
	people = await(t, c, "people", func(d *quothv1.Dataset) bool {
		return d.Status.ReadyReplicas == 1 && strings.Contains(message(d.Status.Conditions), "shard 1 has no pod with version 1")
	})
	c.startPod(t, node, "quoth-people-1")
	status := c.awaitDataset(t, "people", ready, "Serving").Status
	expectEqual(t, "the status", fmt.Sprintln(status.Version, status.Scheme, status.Shards, status.Replicas), "1 sealpir 2 4\n")
	expect(t, c.quoth(t, "list", "people", "--json"), fmt.Sprintf(`"manifest":%q`, status.Commitment))
	c.awaitEvent(t, people, corev1.EventTypeNormal, "Serving")

	// The running pods load a new version by themselves.
	c.publish(t, "people", "--overlap=600")
	c.awaitVersion(t, "people", 2)
	expectEqual(t, "the Deployment's generation", get[appsv1.Deployment](t, c, first.Name).Generation, first.Generation)

	// A shard that only an old version has stays until that version's overlap ends.
	c.publish(t, "people", "--overlap=600", "--shards=1")
	await(t, c, "people", func(d *quothv1.Dataset) bool { return d.Status.Shards == 1 })
	expect(t, c.objects(t, people), "Deployment/1")

	c.publish(t, "people", "--overlap=0")
	c.awaitObjects(t, people, "Deployment/0 PodDisruptionBudget/0 Service/0")
	c.quoth(t, "revoke", "dataset", "people")
	c.awaitDataset(t, "people", stalled, "NotLive")
}

func (c *cluster) aChangeOfEngineKeepsTheServer(t *testing.T) {
	c.serve(t, "switching", "")
	// The other engine needs more memory, which is the last argument.
	before, _, _ := strings.Cut(server(get[appsv1.Deployment](t, c, "quoth-switching-0")), "--enclave-memory")
	c.publish(t, "switching", "--engine=stateless")
	await(t, c, "switching", func(d *quothv1.Dataset) bool {
		return d.Status.Scheme == "stateless" && isIn(d, d.Status.Conditions, waiting, "Loading")
	})
	expect(t, server(get[appsv1.Deployment](t, c, "quoth-switching-0")), before)
	digest := sha256.Sum256([]byte(read(t, "bin/quoth-stateless-enclave")))
	expectEqual(t, "the Jobs that release its enclave", len(c.jobs(t, fmt.Sprintf("release %x --scheme stateless", digest))), 1)
}

func (c *cluster) aSetGetsOnlyItsOwnKeys(t *testing.T) {
	c.publish(t, "strangers", "--mode=set", "--batch=16")
	c.publish(t, "members", "--mode=set", "--batch=16")
	c.create(t, dataset("members", "quota: 7"))
	members := c.awaitDataset(t, "members", stalled, "NoOPRFKey")
	c.awaitEvent(t, members, corev1.EventTypeWarning, "NoOPRFKey")
	expectEqual(t, "the objects", c.objects(t, members), "")

	c.create(t, "{apiVersion: v1, kind: Secret, metadata: {name: keys}}")
	c.patch(t, members, "oprfKeySecret: keys")
	expect(t, server(get[appsv1.Deployment](t, c, "quoth-members-0")), "--quota=7 --quota-window=24h")
	node := c.startMachine(t)
	c.startPod(t, node, "quoth-members-0")
	expect(t, message(c.awaitDataset(t, "members", stalled, "LoadFailed").Status.Conditions), "OPRF key")

	c.publish(t, "members", "--rotate-key", "--overlap=600")
	secret, folder := get[corev1.Secret](t, c, "keys"), filepath.Join(c.dir, "oprf/keys")
	files, err := os.ReadDir(folder)
	check(t, err)
	secret.Data = map[string][]byte{}
	for _, file := range files {
		secret.Data[file.Name()] = []byte(read(t, filepath.Join(folder, file.Name())))
	}
	check(t, c.Update(t.Context(), secret))
	expectEqual(t, "the keys in the Secret", len(secret.Data), 3)
	rotated := await(t, c, "quoth-members-0", func(d *appsv1.Deployment) bool { return len(keyVolume(d).Items) == 2 })
	for _, item := range keyVolume(rotated).Items {
		expect(t, c.quoth(t, "list", "members", "--json"), item.Key)
	}
	c.startPod(t, node, "quoth-members-0")
	c.awaitVersion(t, "members", 2)
}

func (c *cluster) aCircuitStallsOnceItsEnclaveIsRevoked(t *testing.T) {
	c.quoth(t, "publish", "examples/circuits/scoring.circuit", "--name=scoring")
	c.create(t, dataset("scoring", "threads: 2"))
	deployment := get[appsv1.Deployment](t, c, "quoth-scoring-0")
	expect(t, server(deployment), "/usr/bin/quoth-circuit-server")
	expectEqual(t, "the attester's CPU", deployment.Spec.Template.Spec.InitContainers[0].Resources.Requests.Cpu().String(), "2")
	c.startPod(t, c.startMachine(t), deployment.Name)
	c.awaitDataset(t, "scoring", ready, "Serving")

	// A circuit with refreshes needs the enclave that is about to be revoked.
	c.keyedEnclavesAreReleasedAsKeyed(t)

	c.quoth(t, "revoke", "enclave", "bin/quoth-circuit-enclave")
	c.awaitDataset(t, "scoring", stalled, "EnclaveRevoked")
}

func (c *cluster) keyedEnclavesAreReleasedAsKeyed(t *testing.T) {
	t.Helper()
	for name, options := range map[string][]string{
		"refresh":     {"examples/circuits/logistic.circuit", "--refresh"},
		"sequestered": {"examples/circuits/loan.circuit", "--engine=sequestered"},
	} {
		c.quoth(t, append([]string{"publish", "--name=" + name}, options...)...)
		c.create(t, dataset(name, ""))
		deployment := get[appsv1.Deployment](t, c, "quoth-"+name+"-0")
		expect(t, server(deployment), "/usr/bin/quoth-circuit-server")
		c.startPod(t, c.startMachine(t), deployment.Name)
		c.awaitDataset(t, name, ready, "Serving")
		digest := sha256.Sum256([]byte(read(t, "bin/quoth-"+name+"-enclave")))
		scheme := map[string]string{"refresh": "circuit", "sequestered": "sequestered"}[name]
		expectEqual(t, "the Jobs that release it", len(c.jobs(t, fmt.Sprintf("release %x --scheme %s --keyed", digest, scheme))), 1)
	}
}

func (c *cluster) anOutsideSchemeGetsNoPods(t *testing.T) {
	c.quoth(t, "publish", write(t, filepath.Join(t.TempDir(), "records"), "12345678"), "--name=outside", "--scheme=toy", "--record-size=4", "--reply-size=64")
	c.create(t, dataset("outside", ""))
	expectEqual(t, "the objects", c.objects(t, c.awaitDataset(t, "outside", stalled, "UnknownScheme")), "")
}

func (c *cluster) scalingFollowsTheSpecAndTheAutoscaler(t *testing.T) {
	const name = "quoth-scaled-0"
	hasReplicas := func(count int32) func(*appsv1.Deployment) bool {
		return func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == count }
	}
	scaled := c.serve(t, "scaled", "replicas: 3")
	// A change by hand is undone, and a deleted object is made again.
	c.patch(t, await(t, c, name, hasReplicas(3)), "replicas: 9")
	deployment := await(t, c, name, hasReplicas(3))
	check(t, c.Delete(t.Context(), get[corev1.Service](t, c, name)))
	get[corev1.Service](t, c, name)

	c.patch(t, scaled, "replicas: null, autoscaling: {maxReplicas: 6}")
	autoscaler := get[autoscalingv2.HorizontalPodAutoscaler](t, c, name).Spec
	expectEqual(t, "the autoscaler", fmt.Sprintln(autoscaler.ScaleTargetRef.Name, *autoscaler.MinReplicas, autoscaler.MaxReplicas), name+" 2 6\n")
	expectEqual(t, "the replicas", *get[appsv1.Deployment](t, c, name).Spec.Replicas, 3)

	// The autoscaler's choice outlasts a change of the pods.
	c.patch(t, deployment, "replicas: 5")
	await(t, c, "scaled", func(d *quothv1.Dataset) bool { return d.Status.Replicas == 5 })
	c.patch(t, scaled, "threads: 4")
	deployment = await(t, c, name, func(d *appsv1.Deployment) bool { return strings.Contains(server(d), "--threads=4") })
	expectEqual(t, "the replicas", *deployment.Spec.Replicas, 5)

	c.patch(t, scaled, "replicas: 1, autoscaling: null")
	c.awaitObjects(t, scaled, "Deployment/0 PodDisruptionBudget/0 Service/0")
	await(t, c, name, hasReplicas(1))
}

func (c *cluster) sealedNodesGetADeploymentForEachReplica(t *testing.T) {
	vault := c.serve(t, "vault", "")
	c.patch(t, vault, "sealedNodes: ['a.invalid:7879', 'b.invalid:7879']")
	c.awaitObjects(t, vault, "Deployment/0-r0 Deployment/0-r1 PodDisruptionBudget/0 Service/0")
	second := get[appsv1.Deployment](t, c, "quoth-vault-0-r1")
	expect(t, server(second), "--attester=b.invalid:7879")
	if pod := second.Spec.Template.Spec; pod.InitContainers != nil || pod.NodeSelector != nil {
		t.Fatalf("the pod has an attester or needs an attested node: %v", pod)
	}
}

func (c *cluster) anInvalidSpecLeavesThePodsUnchanged(t *testing.T) {
	steady := c.serve(t, "steady", "")
	before := get[appsv1.Deployment](t, c, "quoth-steady-0")
	c.patch(t, steady, "replicas: 5, nodeSelector: {'not a label': x}")
	expect(t, message(c.awaitDataset(t, "steady", stalled, "Invalid").Status.Conditions), "not a label")
	c.awaitEvent(t, steady, corev1.EventTypeWarning, "Invalid")

	c.patch(t, steady, "replicas: null, nodeSelector: null")
	c.awaitDataset(t, "steady", waiting, "Loading")
	expectEqual(t, "the Deployment's generation", get[appsv1.Deployment](t, c, before.Name).Generation, before.Generation)
}

func (c *cluster) rulesOfAccessNeedAnIssuer(t *testing.T) {
	c.publish(t, "guarded")
	c.create(t, dataset("guarded", "access: [{claim: groups, values: [fraud]}]"))
	expectEqual(t, "the objects", c.objects(t, c.awaitDataset(t, "guarded", stalled, "NoIssuer")), "")
}

func (c *cluster) aDuplicateTakesOverOnceTheFirstIsDeleted(t *testing.T) {
	first := c.serve(t, "first", "")
	c.create(t, dataset("second", "dataset: first"))
	second := c.awaitDataset(t, "second", stalled, "Duplicate")
	expect(t, message(second.Status.Conditions), "the Dataset first serves")
	expectEqual(t, "the duplicate's objects", c.objects(t, second), "")

	// There is no garbage collector here. It would delete the first one's objects, which all name it as their owner.
	check(t, c.Delete(t.Context(), first))
	c.awaitObjects(t, second, "Deployment/0 PodDisruptionBudget/0 Service/0")
	expect(t, server(get[appsv1.Deployment](t, c, "quoth-second-0")), "--dataset=first")
}

func (c *cluster) theStatusSaysWhyPodsDoNotServe(t *testing.T) {
	c.serve(t, "ailing", "")
	deployment := get[appsv1.Deployment](t, c, "quoth-ailing-0")
	pod := podFrom(deployment.Name, deployment.Spec.Template)
	check(t, c.Create(t.Context(), pod))
	setStatus := func(object client.Object, wanted state, reason, cause string) {
		t.Helper()
		check(t, c.Status().Update(t.Context(), object))
		expect(t, message(c.awaitDataset(t, "ailing", wanted, reason).Status.Conditions), cause)
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no TPM is free"}}
	setStatus(pod, waiting, "Unschedulable", "no TPM is free")

	pod.Status.Conditions, pod.Status.ContainerStatuses = nil, []corev1.ContainerStatus{{
		Name:                 "server",
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: "back-off"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"}},
	}}
	setStatus(pod, stalled, "PodFailing", "OOMKilled")

	deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "over quota"}}
	setStatus(deployment, stalled, "PodsRefused", "over quota")
}

func (c *cluster) theAPIServerRefusesBadDatasets(t *testing.T) {
	for spec, cause := range map[string]string{
		"replicas: 0":                           "spec.replicas",
		"threads: 257":                          "spec.threads",
		"ranges: 3":                             "spec.ranges",
		"quota: 0":                              "spec.quota",
		"retention: {}":                         "give keep",
		"retention: {keep: -1}":                 "spec.retention.keep",
		"access: []":                            "spec.access",
		"access: [{claim: 'a=b', values: [c]}]": "spec.access[0].claim",
		"cpu: '0'":                              "more than zero",
		"replicas: 1, autoscaling: {maxReplicas: 3}": "not both",
		"autoscaling: {maxReplicas: 1}":              "minReplicas is above maxReplicas",
		"dataset: 'two words'":                       "spec.dataset",
		"oprfKeySecret: quoth-cluster-key":           "the chart's own",
		"cpu: 1, sealedNodes: ['a:1']":               "not for sealedNodes",
		"sealedNodes: [sealed.example]":              "spec.sealedNodes[0]",
		"replicas: 2, sealedNodes: ['a:1']":          "a sealed node of its own",
	} {
		expect(t, c.tryCreate(t, dataset("bad", spec)), cause)
	}
	expect(t, c.tryCreate(t, dataset("a.b", "")), "put any other name in spec.dataset")

	c.create(t, dataset("unnamed", ""))
	c.create(t, dataset("named", "dataset: Some_Name"))
	for _, change := range [][2]string{{"unnamed", "dataset: other"}, {"named", "dataset: other"}, {"named", "dataset: null"}} {
		expect(t, c.tryPatch(t, get[quothv1.Dataset](t, c, change[0]), change[1]), "dataset cannot change")
	}
}

func dataset(name, spec string) string {
	return fmt.Sprintf("{apiVersion: quoth.internal/v1, kind: Dataset, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// publish logs a new version. Its values differ each time, and its size does not.
func (c *cluster) publish(t *testing.T, name string, options ...string) {
	t.Helper()
	rows := bytes.NewBufferString("key,value\n")
	for i := range 20 {
		fmt.Fprintf(rows, "%s-%d,v%016x\n", name, i, rand.Uint64())
	}
	file := write(t, filepath.Join(t.TempDir(), "rows.csv"), rows.String())
	c.quoth(t, append([]string{"publish", file, "--name", name}, options...)...)
}

// serve publishes a lookup dataset of one shard, and waits for its Dataset's objects.
func (c *cluster) serve(t *testing.T, name, spec string) *quothv1.Dataset {
	t.Helper()
	c.publish(t, name)
	c.create(t, dataset(name, spec))
	served := c.awaitDataset(t, name, waiting, "Loading")
	c.awaitObjects(t, served, "Deployment/0 PodDisruptionBudget/0 Service/0")
	return served
}

func (c *cluster) awaitDataset(t *testing.T, name string, wanted state, reason string) *quothv1.Dataset {
	t.Helper()
	return await(t, c, name, func(d *quothv1.Dataset) bool { return isIn(d, d.Status.Conditions, wanted, reason) })
}

func (c *cluster) awaitVersion(t *testing.T, name string, version int64) {
	t.Helper()
	await(t, c, name, func(d *quothv1.Dataset) bool {
		return d.Status.Version == version && isIn(d, d.Status.Conditions, ready, "Serving")
	})
}

// objects lists what a Dataset owns, each as its kind and the end of its name.
func (c *cluster) objects(t *testing.T, owner *quothv1.Dataset) string {
	var names []string
	for kind, list := range map[string]client.ObjectList{
		"Deployment":              &appsv1.DeploymentList{},
		"Service":                 &corev1.ServiceList{},
		"PodDisruptionBudget":     &policyv1.PodDisruptionBudgetList{},
		"HorizontalPodAutoscaler": &autoscalingv2.HorizontalPodAutoscalerList{},
	} {
		check(t, c.List(t.Context(), list))
		check(t, meta.EachListItem(list, func(item runtime.Object) error {
			if object := item.(client.Object); metav1.IsControlledBy(object, owner) {
				names = append(names, kind+"/"+strings.TrimPrefix(object.GetName(), "quoth-"+owner.Name+"-"))
			}
			return nil
		}))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (c *cluster) awaitObjects(t *testing.T, owner *quothv1.Dataset, wanted string) {
	t.Helper()
	eventually(t, func() error {
		if found := c.objects(t, owner); found != wanted {
			return fmt.Errorf("%s owns %q, not %q; its status is %v", owner.Name, found, wanted, get[quothv1.Dataset](t, c, owner.Name).Status)
		}
		return nil
	})
}

// server is the command line of a Deployment's server.
func server(deployment *appsv1.Deployment) string {
	container := deployment.Spec.Template.Spec.Containers[0]
	return strings.Join(slices.Concat(container.Command, container.Args), " ")
}
