package publications

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quoth.invalid/quoth/operator/internal/progress"
)

// ExitRefused is the CLI's exit code for bad input or a guard. Trying again would not help.
const ExitRefused = 2

// report is what `quoth publish --report` writes.
type report struct {
	Status     string `json:"status"`
	Part       string `json:"part"`
	Version    int64  `json:"version"`
	Commitment string `json:"commitment"`
	Error      string `json:"error"`
}

// jobState is what a Job and its pods show.
type jobState struct {
	// reports come from the pods that succeeded, by their index in the Job.
	reports map[int]report
	// failure says why the Job will never succeed.
	failure string
	// isLost is true if the Job is complete, so that no report which is missing will come.
	isLost bool
	// retries counts the pods that failed, and lastFault says how the last of them did.
	retries   int32
	lastFault string
	// problem keeps a pod from running.
	problem error
}

// observe creates the Job unless it exists.
func (r *Reconciler) observe(ctx context.Context, job *batchv1.Job) (state jobState, err error) {
	existing := &batchv1.Job{}
	if err = r.Uncached.Get(ctx, client.ObjectKeyFromObject(job), existing); apierrors.IsNotFound(err) {
		if job.Spec.Template.Spec.Affinity, err = r.Jobs.Placement(ctx, ""); err != nil {
			return state, err
		}
		if err = r.Create(ctx, job); apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			return state, progress.Stalled("JobRefused", "%v", err)
		}
		return state, err
	} else if err != nil {
		return state, err
	}
	// A Job can be complete before the cache has seen its last pod end.
	var pods corev1.PodList
	reader, isComplete := client.Reader(r.Client), conditionOf(existing, batchv1.JobComplete) != nil
	if isComplete {
		reader = r.Uncached
	}
	if err := reader.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(existing.UID)}); err != nil {
		return state, err
	}
	state = jobState{reports: map[int]report{}, isLost: isComplete, retries: existing.Status.Failed}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods.Items {
		state.add(&pod)
	}
	if failed := conditionOf(existing, batchv1.JobFailureTarget, batchv1.JobFailed); failed != nil {
		state.failure = cmp.Or(state.failure, strings.TrimSuffix(failed.Message+"; "+state.lastFault, "; "))
	}
	return state, nil
}

func (s *jobState) add(pod *corev1.Pod) {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
		// This is how the kubelet reports a pod that has outgrown its scratch space.
		s.lastFault = pod.Name + ": " + pod.Status.Message
		return
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		end := container.State.Terminated
		if end == nil {
			continue
		}
		// A command that ended before it could write a report leaves the end of its log there.
		var said report
		_ = json.Unmarshal([]byte(end.Message), &said)
		switch cause := cmp.Or(said.Error, strings.TrimSpace(end.Message)); {
		case end.ExitCode == ExitRefused:
			s.failure = cmp.Or(cause, pod.Name+" refused its input")
		case end.ExitCode != 0:
			s.lastFault = strings.TrimSuffix(fmt.Sprintf("%s ended with exit code %d (%s): %s", pod.Name, end.ExitCode, end.Reason, cause), ": ")
		case container.Name == mainContainer:
			index, _ := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
			s.reports[index] = said
		}
	}
	if pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil {
		s.problem = cmp.Or(s.problem, progress.PodProblem(pod))
	}
}

// conditionOf finds the first of a Job's conditions that is true and has one of these types.
func conditionOf(job *batchv1.Job, types ...batchv1.JobConditionType) *batchv1.JobCondition {
	for _, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(types, condition.Type) {
			return &condition
		}
	}
	return nil
}
