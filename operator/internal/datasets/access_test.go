package datasets

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/settings"
)

func TestAPodServesOnlyWhileItsRulesAreNoWiderThanTheDatasets(t *testing.T) {
	admitting := func(groups string) *quothv1.Dataset {
		dataset := &quothv1.Dataset{}
		if groups != "anyone" {
			dataset.Spec.Access = []quothv1.AccessRule{{Claim: "groups", Values: strings.Fields(groups)}}
		}
		return dataset
	}
	for _, change := range []struct {
		from, to string
		serves   bool
	}{{"a $b", "a $b", true}, {"a", "a b", true}, {"a", "anyone", true}, {"a b", "a", false}, {"anyone", "a", false}} {
		pod := &corev1.Pod{Spec: (&plan{Settings: &settings.Settings{}, dataset: admitting(change.from)}).pod(group{}, "").Spec}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		if MayServe(admitting(change.to), pod) != change.serves {
			t.Errorf("a pod for %q is judged wrongly once the rule is %q", change.from, change.to)
		}
	}
}
