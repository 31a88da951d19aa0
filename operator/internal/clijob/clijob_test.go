package clijob

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"quoth.invalid/quoth/operator/internal/settings"
)

func TestAJobWhosePodCannotEndIsRemovedOnceItsGraceIsOver(t *testing.T) {
	for graceEndsIn, isRemoved := range map[time.Duration]bool{time.Hour: false, -time.Minute: true} {
		runner, command := Runner{Settings: &settings.Settings{}}, CliJob{Activity: "Enrolment"}
		job := runner.job(command)
		job.UID = "job"
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailureTarget, Message: "too late"}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name:              "pod",
			Labels:            map[string]string{batchv1.ControllerUidLabel: "job"},
			Finalizers:        []string{batchv1.JobTrackingFinalizer},
			DeletionTimestamp: &metav1.Time{Time: time.Now().Add(graceEndsIn)},
		}}
		runner.Client = fake.NewClientBuilder().WithObjects(job, pod).Build()

		if _, err := runner.Run(t.Context(), command); err == nil || err.Error() != "the Job "+job.Name+" failed: too late" {
			t.Fatalf("running it gave %v", err)
		}
		if err := runner.Client.Get(t.Context(), client.ObjectKeyFromObject(job), job); apierrors.IsNotFound(err) != isRemoved {
			t.Fatalf("with %s of grace left, looking for the Job gave %v", graceEndsIn, err)
		}
	}
}
