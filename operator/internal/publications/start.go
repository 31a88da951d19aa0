package publications

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no database of time zones.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// advance follows the run that is under way, or starts one that is due. It returns nil if the last run succeeded.
func (r *Reconciler) advance(ctx context.Context, publication *quothv1.Publication) error {
	status := &publication.Status
	last := status.Run
	isNewSpec := last == nil || last.Generation != publication.Generation
	if isUnderWay(last) {
		if !isNewSpec {
			return r.follow(ctx, publication)
		}
		end(last, quothv1.PhaseInterrupted, "the spec changed")
	}
	jobs, err := r.jobsOfRuns(ctx, publication)
	if err != nil {
		return err
	}
	isBusy, err := r.stop(ctx, publication, jobs)
	if err != nil {
		return err
	}
	if status.NextRunTime = nil; publication.Spec.Suspend {
		return progress.Waiting("Suspended", "spec.suspend is set")
	}
	now := metav1.Now()
	next, err := nextRun(publication.Spec, now.Time)
	if err != nil {
		return err
	}
	isScheduled := !isNewSpec && last.Scheduled
	if !isNewSpec && last.Phase != quothv1.PhaseInterrupted {
		// However many times were missed, during a long run or with no operator, one run makes up for them.
		status.NextRunTime, _ = nextRun(publication.Spec, last.StartTime.Time)
		if status.NextRunTime == nil || now.Before(status.NextRunTime) || awaitsLoad(publication, now.Time) {
			return outcomeOf(last)
		}
		isScheduled = true
	}
	if err := r.requireFit(ctx, publication); err != nil {
		return err
	} else if isBusy {
		return progress.Waiting("Stopping", "the pods of the last run have yet to end")
	}
	for _, job := range jobs {
		if err := r.Delete(ctx, &job, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	run := &quothv1.Run{
		Number: 1, Generation: publication.Generation, Scheduled: isScheduled, StartTime: now,
		Phase: quothv1.PhaseBuilding, Parts: make([]string, publication.Spec.Workers),
	}
	if last != nil {
		run.Number = last.Number + 1
	}
	status.Run, status.NextRunTime = run, next
	return outcomeOf(run)
}

// nextRun is nil if there is no schedule.
func nextRun(spec quothv1.PublicationSpec, after time.Time) (*metav1.Time, error) {
	if spec.Schedule == "" {
		return nil, nil
	}
	schedule, err := cron.ParseStandard("CRON_TZ=" + spec.TimeZone + " " + spec.Schedule)
	if err != nil {
		return nil, progress.Stalled("InvalidSchedule", "%q in %s: %v", spec.Schedule, spec.TimeZone, err)
	}
	next := schedule.Next(after)
	if next.IsZero() {
		return nil, progress.Stalled("InvalidSchedule", "%q never comes", spec.Schedule)
	}
	return &metav1.Time{Time: next}, nil
}

// requireFit finds what would fail a run only after its build, which may take hours.
func (r *Reconciler) requireFit(ctx context.Context, publication *quothv1.Publication) error {
	var all quothv1.PublicationList
	if err := r.List(ctx, &all, client.InNamespace(publication.Namespace)); err != nil {
		return err
	}
	name := publication.LogName()
	for _, other := range all.Items {
		if quothv1.IsOlder(&other, publication) && other.LogName() == name {
			return progress.Stalled("Duplicate", "the Publication %s publishes %s already", other.Name, name)
		}
	}
	if r.Settings.Publishing.StoreSecret == "" && !r.storeIsBucket() {
		return progress.Stalled("NoStoreAccess", "a store of your own needs the chart's global.store.writeSecret")
	}
	log, err := r.Log.Latest()
	if err != nil {
		return progress.Waiting("LogUnavailable", "cannot read the log: %v", err)
	}
	// The operator cannot read the key. The Job that can checks that it is one of these.
	if len(log.SoleGrants(name)) == 0 {
		return progress.Stalled("NoGrant", "no key is granted for %s alone; see `quoth grant publisher KEY --dataset %[1]s`", name)
	}
	if key := publication.Spec.OPRFKey; key != nil {
		if slices.ContainsFunc(log.Versions, func(v logview.Version) bool { return v.Name != name && v.OPRFKeyFile == fileOf(key) }) {
			return progress.Stalled("ForeignOPRFKey", "that OPRF key belongs to another dataset; see `quoth key new-oprf`")
		}
	}
	return nil
}

func (r *Reconciler) storeIsBucket() bool { return strings.HasPrefix(r.Settings.Query.Store, "s3://") }

func (r *Reconciler) jobsOfRuns(ctx context.Context, publication *quothv1.Publication) ([]batchv1.Job, error) {
	var jobs batchv1.JobList
	err := r.Uncached.List(ctx, &jobs, client.InNamespace(publication.Namespace), runLabels(publication))
	return jobs.Items, err
}

// stop ends what is left of a run that did not succeed, and reports whether any pod of a run may still be working.
// It suspends the Jobs, which keeps the logs of the pods that failed.
func (r *Reconciler) stop(ctx context.Context, publication *quothv1.Publication, jobs []batchv1.Job) (isBusy bool, err error) {
	for _, job := range jobs {
		isSuspended := job.Spec.Suspend != nil && *job.Spec.Suspend
		if !hasSucceeded(publication.Status.Run) && !isSuspended && conditionOf(&job, batchv1.JobComplete, batchv1.JobFailed) == nil {
			isBusy = true
			err = errors.Join(err, client.IgnoreNotFound(r.Patch(ctx, &job, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":true}}`)))))
		}
	}
	var pods corev1.PodList
	err = errors.Join(err, r.List(ctx, &pods, client.InNamespace(publication.Namespace), runLabels(publication)))
	isWorking := func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && !clijob.IsOverdue(pod)
	}
	return isBusy || slices.ContainsFunc(pods.Items, isWorking), err
}
