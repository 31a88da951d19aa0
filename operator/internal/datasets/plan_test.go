package datasets

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

func version(kind string, shards int32, mebibytes int64) logview.Version {
	return logview.Version{Name: "d", Kind: kind, Server: kind + "-server", Shards: shards, RangeBytes: []int64{mebibytes * mebibyte}}
}

func planFor(spec quothv1.DatasetSpec, log logview.Snapshot) (*plan, error) {
	spec.Dataset = "d"
	return newPlan(&quothv1.Dataset{Spec: spec}, &log, &settings.Settings{Query: settings.Query{Quota: settings.Quota{Items: 10}}}, []replica{holding(0)})
}

func holding(versions ...int64) replica {
	r := replica{pod: &corev1.Pod{}, isRouted: true, versions: map[int64]versionState{}}
	for _, version := range versions {
		r.versions[version] = versionState{State: stateReady}
	}
	return r
}

// planForTwo plans for versions 1 and 2, which take so many MiB.
func planForTwo(t *testing.T, first, second, served int64, replicas ...replica) *plan {
	log := &logview.Snapshot{Versions: []logview.Version{version("lookup", 1, second), version("lookup", 1, first)}}
	log.Versions[0].Version, log.Versions[1].Version = 2, 1
	dataset := &quothv1.Dataset{Spec: quothv1.DatasetSpec{Dataset: "d"}, Status: quothv1.DatasetStatus{ServedVersion: served}}
	plan, err := newPlan(dataset, log, &settings.Settings{}, replicas)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestAFirstVersionThatNoPodHoldsDoesNotSizeThePods(t *testing.T) {
	for name, c := range map[string]struct {
		plan   *plan
		wanted int64
	}{
		"never served":               {planForTwo(t, 1000, 100, 0), 224},
		"the second is served":       {planForTwo(t, 1000, 100, 2, holding(2)), 224},
		"it would crowd out another": {planForTwo(t, 200, 100, 0), 112},
		"both fit":                   {planForTwo(t, 110, 100, 0), 224},
		"a pod holds it":             {planForTwo(t, 1000, 100, 0, holding(1)), 2048},
		"it was served":              {planForTwo(t, 1000, 100, 1), 2048},
	} {
		if found := c.plan.groups[0].enclaveMiB; found != c.wanted {
			t.Errorf("%s: %d MiB", name, found)
		}
	}
}

func TestAVersionIsNotServedWhilePodsAreOnTheirWay(t *testing.T) {
	plan := planForTwo(t, 100, 120, 1)
	pod := func(enclaveMiB int64, isRouted bool, status corev1.PodStatus, versions ...int64) replica {
		r := holding(versions...)
		r.isRouted, r.pod.Status = isRouted, status
		r.pod.Spec.Containers = []corev1.Container{plan.server(group{Share{Ranges: 1}, enclaveMiB}, "")}
		return r
	}
	settled := pod(256, true, corev1.PodStatus{}, 1, 2)
	unschedulable := corev1.PodStatus{Conditions: []corev1.PodCondition{{Reason: corev1.PodReasonUnschedulable}}}
	for name, c := range map[string]struct {
		other   replica
		updated int32
		wanted  int64
	}{
		"settled":       {settled, 2, 2},
		"rolling":       {settled, 1, 1},
		"too small":     {pod(224, true, corev1.PodStatus{}, 1, 2), 2, 1},
		"starting":      {pod(256, false, corev1.PodStatus{}), 2, 1},
		"evicted":       {pod(224, false, corev1.PodStatus{Phase: corev1.PodFailed}), 2, 2},
		"unschedulable": {pod(256, false, unschedulable), 2, 2},
	} {
		deployments := []appsv1.Deployment{{Status: appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: c.updated}}}
		if found := plan.servedVersion(deployments, []replica{settled, c.other}); found != c.wanted {
			t.Errorf("%s: version %d is served", name, found)
		}
	}
}

func TestPodsHaveRoomForTwoOfTheLargestLiveVersion(t *testing.T) {
	memory := func(versions ...logview.Version) (int, int64) {
		plan, err := planFor(quothv1.DatasetSpec{}, logview.Snapshot{Versions: versions})
		if err != nil {
			t.Fatal(err)
		}
		limits := plan.attester(plan.groups[0]).Resources.Limits
		return len(plan.groups), limits.Memory().Value()/mebibyte - attesterMiB
	}
	// The oldest version is a set, which the pods of a lookup dataset do not load.
	shards, room := memory(version("lookup", 2, 600), version("lookup", 3, 400), version("set", 9, 9000))
	if shards != 3 || room < 2*600 || room > 2*750 {
		t.Fatalf("%d shards get %d MiB", shards, room)
	}
	if _, grown := memory(version("lookup", 2, 610)); grown != room {
		t.Fatalf("a little growth would replace the pods, with %d MiB", grown)
	}
}

func TestAVersionThatWasSupersededBeforeItWasServedGetsNoPods(t *testing.T) {
	log := &logview.Snapshot{Versions: []logview.Version{version("lookup", 1, 100), version("lookup", 9, 100), version("lookup", 2, 100)}}
	for i := range log.Versions {
		log.Versions[i].Version = int64(3 - i)
	}
	for served, shards := range []int{2, 2, 9, 2} {
		dataset := &quothv1.Dataset{Spec: quothv1.DatasetSpec{Dataset: "d"}, Status: quothv1.DatasetStatus{ServedVersion: int64(served)}}
		if plan, err := newPlan(dataset, log, &settings.Settings{}, []replica{holding(1)}); err != nil || len(plan.groups) != shards {
			t.Errorf("with version %d served, the plan is %v, %v", served, plan, err)
		}
	}
}

// partitioned is a version of one shard, each of whose partitions takes so many MiB.
func partitioned(partitions, mebibytes int64) logview.Version {
	v := version("lookup", 1, 0)
	for v.RangeBytes = nil; partitions > 0; partitions /= 2 {
		v.RangeBytes = append(v.RangeBytes, partitions*mebibytes*mebibyte)
	}
	return v
}

func TestRangesFollowTheSpecOrTheMemory(t *testing.T) {
	for name, c := range map[string]struct {
		ranges   int32
		versions []logview.Version
		// wanted has the number of groups, and the last one's share and memory.
		wanted string
	}{
		"small":                   {0, []logview.Version{partitioned(64, 60)}, "1 0 8192"},
		"large":                   {0, []logview.Version{partitioned(1024, 30)}, "8 0-7of8 8192"},
		"large partitions":        {0, []logview.Version{partitioned(2, 5000)}, "2 0-1of2 10240"},
		"huge":                    {0, []logview.Version{partitioned(65536, 30)}, "256 0-255of256 16384"},
		"given":                   {4, []logview.Version{partitioned(64, 60)}, "4 0-3of4 2048"},
		"more than partitions":    {16, []logview.Version{partitioned(2, 60)}, "2 0-1of2 128"},
		"no partitions":           {4, []logview.Version{version("lookup", 1, 60)}, "1 0 128"},
		"partitions were dropped": {4, []logview.Version{version("lookup", 1, 500), partitioned(8, 60)}, "4 0-3of4 1024"},
		"an old version's shard":  {4, []logview.Version{partitioned(64, 60), version("lookup", 2, 60)}, "5 1 128"},
	} {
		plan, err := planFor(quothv1.DatasetSpec{Ranges: c.ranges}, logview.Snapshot{Versions: c.versions})
		if err != nil {
			t.Fatal(err)
		}
		last := plan.groups[len(plan.groups)-1]
		if found := fmt.Sprint(len(plan.groups), " ", last.Share, " ", last.enclaveMiB); found != c.wanted {
			t.Errorf("%s: %s", name, found)
		}
		plan.dataset.Name = strings.Repeat("n", 50)
		if service := plan.service(last); ShareOf(service) != last.Share || len(service.Name) > 63 {
			t.Errorf("%s: the Service is %v", name, service.ObjectMeta)
		}
	}
}

func TestANewEngineNeedsOnlyWhatTheCLISaysOfIt(t *testing.T) {
	toy := version("lookup", 1, 400)
	toy.Scheme, toy.Enclave, toy.DefaultEnclave = "toy", "toy-enclave", "first-enclave"
	plan, err := planFor(quothv1.DatasetSpec{}, logview.Snapshot{Versions: []logview.Version{toy, version("lookup", 2, 1000)}})
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.groups) != 2 || plan.groups[0].enclaveMiB < 2*1000 {
		t.Errorf("the groups are %#v", plan.groups)
	}
	server := plan.server(plan.groups[0], "")
	if server.Command[0] != "/usr/bin/lookup-server" || !slices.Contains(server.Args, "--enclave=/usr/bin/first-enclave") {
		t.Errorf("the pods run %v %v", server.Command, server.Args)
	}
}

func TestADatasetThatCannotBeServedSaysWhy(t *testing.T) {
	live := func(v logview.Version) logview.Snapshot { return logview.Snapshot{Versions: []logview.Version{v}} }
	withKey := quothv1.DatasetSpec{OPRFKeySecret: "keys", Replicas: new(int32(1))}
	for reason, log := range map[string]logview.Snapshot{
		"NotPublished":   {},
		"NotLive":        {Listings: []logview.Listing{{Subject: "dataset/d", State: logview.Revoked}}},
		"UnknownScheme":  live(logview.Version{Name: "d", Kind: "outside", RangeBytes: []int64{mebibyte}}),
		"QuotaNotShared": live(version("set", 1, 100)),
	} {
		_, err := planFor(withKey, log)
		if notReady, isNotReady := errors.AsType[*progress.NotReadyError](err); !isNotReady || notReady.Reason != reason {
			t.Errorf("expected %s, got %#v", reason, err)
		}
	}
}

func TestSealedNodesTakeTheShardsReplicasInTurn(t *testing.T) {
	spec := quothv1.DatasetSpec{SealedNodes: []string{"a:1", "b:1", "c:1"}}
	plan, err := planFor(spec, logview.Snapshot{Versions: []logview.Version{version("lookup", 3, 100)}})
	if err != nil {
		t.Fatal(err)
	}
	var attesters []string
	for _, object := range plan.objects() {
		if deployment, is := object.(*appsv1.Deployment); is {
			for _, argument := range deployment.Spec.Template.Spec.Containers[0].Args {
				if address, found := strings.CutPrefix(argument, "--attester="); found {
					attesters = append(attesters, deployment.Labels[quothv1.ShardLabel]+address[:1])
				}
			}
		}
	}
	if found := strings.Join(attesters, " "); found != "0a 0b 1c 1a 2b 2c" {
		t.Fatal(found)
	}
}
