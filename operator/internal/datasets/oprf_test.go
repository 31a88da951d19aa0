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

// setPlan takes the key file of each live version, newest first. The log holds another set too.
func setPlan(t *testing.T, keyFiles ...string) *plan {
	t.Helper()
	log := &logview.Snapshot{Versions: []logview.Version{{Name: "other", Kind: "set", OPRFKeyFile: "other.key"}}}
	for _, file := range keyFiles {
		live := version("set", 1, 100)
		live.OPRFKeyFile = file
		log.Versions = append(log.Versions, live)
	}
	plan, err := newPlan(&quothv1.Dataset{Spec: quothv1.DatasetSpec{Dataset: "d", OPRFKeySecret: "keys"}}, log, &settings.Settings{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func projected(deployment *appsv1.Deployment) string {
	var files []string
	for _, item := range keysOf(deployment).Items {
		files = append(files, item.Key)
	}
	return strings.Join(files, " ")
}

func TestASetsPodsGetOnlyItsOwnKeys(t *testing.T) {
	if found := projected(setPlan(t, "b", "", "a", "a").attestedDeployment(group{})); found != "a b" {
		t.Errorf("the pods get %q", found)
	}
	if err := setPlan(t, "a", "").requireOwnKey(); err != nil {
		t.Errorf("the latest version has its own key, yet: %v", err)
	}
	if notReady, _ := errors.AsType[*progress.NotReadyError](setPlan(t, "", "a").requireOwnKey()); notReady == nil || notReady.Reason != "ForeignOPRFKey" {
		t.Errorf("a version under another's key gives %v", notReady)
	}
	if objects := setPlan(t, "").objects(); len(objects) > 0 {
		t.Errorf("a set with no key of its own gets %d objects", len(objects))
	}
}

func TestOnlyANewKeyReplacesASetsPods(t *testing.T) {
	running := setPlan(t, "a").attestedDeployment(group{})
	// A volume that lists no keys holds every set's, so it must not be kept.
	keysOf(running).Items = nil
	for _, step := range []struct{ live, keys string }{{"a", "a"}, {"a a", "a"}, {"b a", "a b"}, {"b", "a b"}, {"c b", "b c"}} {
		wanted := setPlan(t, strings.Fields(step.live)...).attestedDeployment(group{})
		keepKeys(wanted, running)
		if running = wanted; projected(running) != step.keys {
			t.Fatalf("with %q live, the pods get %q", step.live, projected(running))
		}
	}
}

func TestAQuotaOfZeroTurnsTheServersDefaultOff(t *testing.T) {
	if arguments := setPlan(t, "a").server(group{}, "").Args; !slices.Contains(arguments, "--quota=unlimited") {
		t.Errorf("the server gets %v", arguments)
	}
}
