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

func version(scheme string, shards int32, mebibytes int64) logview.Version {
	return logview.Version{Name: "d", Scheme: scheme, Shards: shards, EnclaveBytes: mebibytes * mebibyte}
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
	// The set is no use to clients any more.
	shards, room := memory(version("sealpir", 2, 600), version("sealpir", 3, 400), version("apsi", 9, 9000))
	if shards != 3 || room < 2*600 || room > 2*750 {
		t.Fatalf("%d shards get %d MiB", shards, room)
	}
	if _, grown := memory(version("sealpir", 2, 610)); grown != room {
		t.Fatalf("a little growth would replace the pods, with %d MiB", grown)
	}
}

func TestAChangeOfEngineKeepsThePodsProgramsAndMakesRoomForBoth(t *testing.T) {
	versions := []logview.Version{version("stateless", 1, 400), version("sealpir", 2, 1000)}
	plan, err := planFor(quothv1.DatasetSpec{}, logview.Snapshot{Versions: versions})
	if err != nil {
		t.Fatal(err)
	}
	if plan.shards != 2 || plan.enclaveMiB < 2*1000 {
		t.Errorf("%d shards get %d MiB", plan.shards, plan.enclaveMiB)
	}
	if server := plan.server(0, ""); !slices.Contains(server.Args, "--enclave="+answeringEnclave("sealpir")) {
		t.Errorf("the older version cannot be served with %v", server.Args)
	}
	if enclave := answeringEnclave("stateless"); !strings.HasSuffix(enclave, "/quoth-stateless-enclave") {
		t.Errorf("%s would be released", enclave)
	}
}

func TestADatasetThatCannotBeServedSaysWhy(t *testing.T) {
	live := func(v logview.Version) logview.Snapshot { return logview.Snapshot{Versions: []logview.Version{v}} }
	withKey := quothv1.DatasetSpec{OPRFKeySecret: "keys", Replicas: new(int32(1))}
	for reason, log := range map[string]logview.Snapshot{
		"NotPublished":   {},
		"NotLive":        {Listings: []logview.Listing{{Subject: "dataset/d", State: logview.Revoked}}},
		"UnknownScheme":  live(version("tfhe", 1, 100)),
		"QuotaNotShared": live(version("apsi", 1, 100)),
	} {
		_, err := planFor(withKey, log)
		if hold, isHold := errors.AsType[*progress.Hold](err); !isHold || hold.Reason != reason {
			t.Errorf("expected %s, got %#v", reason, err)
		}
	}
}

func TestSealedNodesTakeTheShardsReplicasInTurn(t *testing.T) {
	spec := quothv1.DatasetSpec{SealedNodes: []string{"a:1", "b:1", "c:1"}}
	plan, err := planFor(spec, logview.Snapshot{Versions: []logview.Version{version("sealpir", 3, 100)}})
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
