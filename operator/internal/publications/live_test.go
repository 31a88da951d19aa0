package publications

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

func TestAScheduledRunWaitsForALoadUntilTheTimeout(t *testing.T) {
	ended := metav1.Now()
	for _, c := range []struct {
		reason string
		after  time.Duration
		waits  bool
	}{{"Loading", time.Second, true}, {"Loading", time.Minute, false}, {"NotServed", time.Second, false}, {"NoDataset", time.Second, false}} {
		publication := &quothv1.Publication{Spec: quothv1.PublicationSpec{TimeoutSeconds: 60}}
		publication.Status.Run = &quothv1.Run{EndTime: &ended}
		publication.Status.Conditions = []metav1.Condition{{Type: ConditionLive, Reason: c.reason}}
		if awaitsLoad(publication, ended.Add(c.after)) != c.waits {
			t.Errorf("%+v does not hold", c)
		}
	}
}
