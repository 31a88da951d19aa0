package datasets

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

func version(kind string, shards int32, mebibytes int64) logview.Version {
	return logview.Version{Name: "d", Kind: kind, Server: kind + "-server", Shards: shards, EnclaveBytes: mebibytes * mebibyte}
}

func planFor(spec quothv1.DatasetSpec, log logview.Snapshot) (*plan, error) {
	spec.Dataset = "d"
	return newPlan(&quothv1.Dataset{Spec: spec}, &log, &settings.Settings{Query: settings.Query{Quota: settings.Quota{Items: 10}}})
}

func TestPodsHaveRoomForTwoOfTheLargestLiveVersion(t *testing.T) {
	memory := func(versions ...logview.Version) (int32, int64) {
		plan, err := planFor(quothv1.DatasetSpec{}, logview.Snapshot{Versions: versions})
		if err != nil {
			t.Fatal(err)
		}
		limits := plan.attester().Resources.Limits
		return plan.shards, limits.Memory().Value()/mebibyte - attesterMiB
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

func TestANewEngineNeedsOnlyWhatTheCLISaysOfIt(t *testing.T) {
	toy := version("lookup", 1, 400)
	toy.Scheme, toy.Enclave, toy.DefaultEnclave = "toy", "toy-enclave", "first-enclave"
	plan, err := planFor(quothv1.DatasetSpec{}, logview.Snapshot{Versions: []logview.Version{toy, version("lookup", 2, 1000)}})
	if err != nil {
		t.Fatal(err)
	}
	if plan.shards != 2 || plan.enclaveMiB < 2*1000 {
		t.Errorf("%d shards get %d MiB", plan.shards, plan.enclaveMiB)
	}
	server := plan.server(0, "")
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
		"UnknownScheme":  live(logview.Version{Name: "d", Kind: "outside", EnclaveBytes: mebibyte}),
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
