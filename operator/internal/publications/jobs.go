package publications

import (
	"crypto/sha256"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

const (
	// A pod that is killed or evicted, or that cannot reach the bucket, the store or the log, is tried so many more times.
	retries = 4

	// A retirement that failed is tried again once its Job has expired.
	retirementSeconds     = 240
	keepRetirementSeconds = 30
)

func (r *Reconciler) buildJob(publication *quothv1.Publication) *batchv1.Job {
	job := r.jobOfRun(publication, "build", r.workerPod(publication))
	workers := publication.Spec.Workers
	job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), &workers, &workers
	job.Spec.BackoffLimitPerIndex, job.Spec.MaxFailedIndexes = new(int32(retries)), new(int32(0))
	return job
}

func (r *Reconciler) loggingJob(publication *quothv1.Publication) *batchv1.Job {
	arguments := append(publishOptions(publication), "--no-retire", "--gather="+strings.Join(publication.Status.Run.Parts, ","))
	job := r.jobOfRun(publication, "log", r.signingPod(publication, arguments))
	job.Spec.BackoffLimit = new(int32(retries))
	return job
}

func (r *Reconciler) retirementJob(publication *quothv1.Publication, version int64) *batchv1.Job {
	arguments := options{"retire", publication.LogName(), fmt.Sprint("--before=", version), fmt.Sprint("--overlap=", *publication.Spec.OverlapSeconds)}
	job := r.job(publication, "retire", version, r.signingPod(publication, arguments))
	job.Spec.BackoffLimit, job.Spec.ActiveDeadlineSeconds = new(int32(0)), new(int64(retirementSeconds))
	job.Spec.TTLSecondsAfterFinished = new(int32(keepRetirementSeconds))
	return job
}

// A run's Jobs stay until the next run starts, for the sake of their logs.
func (r *Reconciler) jobOfRun(publication *quothv1.Publication, step string, pod corev1.PodTemplateSpec) *batchv1.Job {
	pod.Labels = labels.Merge(pod.Labels, labels.Set(runLabels(publication)))
	job := r.job(publication, step, publication.Status.Run.Number, pod)
	job.Labels = labels.Merge(job.Labels, labels.Set(runLabels(publication)))
	job.Spec.ActiveDeadlineSeconds = &publication.Spec.TimeoutSeconds
	return job
}

// The name is derived from the step, so that no step is run twice. It leaves room for a worker's index.
func (r *Reconciler) job(publication *quothv1.Publication, step string, number int64, pod corev1.PodTemplateSpec) *batchv1.Job {
	name := fmt.Sprintf("quoth-%s-%.28s-%.3x-%d", step, publication.Name, sha256.Sum256([]byte(publication.UID)), number)
	meta := r.Settings.Meta(name, quothv1.Labels(pod.Labels[quothv1.ComponentLabel]))
	meta.OwnerReferences = quothv1.OwnedBy(publication, kind)
	return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: pod}}
}

// runLabels select the Jobs and pods of runs. They go by name, so a Publication that is made again waits for its forerunner's.
func runLabels(publication *quothv1.Publication) client.MatchingLabels {
	return client.MatchingLabels{quothv1.PublicationLabel: publication.Name}
}
