package publications

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
)

// A pod's report goes with its node. Building again is safe, and finds a version that was logged unchanged.
const reportLost = "a pod was deleted before its report was read"

// follow makes the Job of the run's phase if it is missing, and moves on once that Job has ended.
func (r *Reconciler) follow(ctx context.Context, publication *quothv1.Publication) error {
	if publication.Status.Run.Phase == quothv1.PhaseBuilding {
		return r.followBuild(ctx, publication)
	}
	return r.followLogging(ctx, publication)
}

func (r *Reconciler) followBuild(ctx context.Context, publication *quothv1.Publication) error {
	run := publication.Status.Run
	state, err := r.observe(ctx, r.buildJob(publication))
	if err != nil {
		return err
	}
	for worker := range run.Parts {
		run.Parts[worker] = cmp.Or(run.Parts[worker], state.reports[worker].Part)
	}
	if state.retries > run.Retries {
		run.Retries = state.retries
		r.Events.Eventf(publication, nil, corev1.EventTypeWarning, "WorkerFailed", "Build", "%s", progress.Shorten(cmp.Or(state.lastFault, "a worker's pod was deleted")))
	}
	switch {
	case !slices.Contains(run.Parts, ""):
		run.Phase = quothv1.PhaseLogging
	case state.failure != "":
		end(run, quothv1.PhaseBuildFailed, state.failure)
	case state.isLost:
		end(run, quothv1.PhaseInterrupted, reportLost)
	case state.problem != nil:
		return state.problem
	}
	return outcomeOf(run)
}

func (r *Reconciler) followLogging(ctx context.Context, publication *quothv1.Publication) error {
	status := &publication.Status
	run := status.Run
	state, err := r.observe(ctx, r.loggingJob(publication))
	if err != nil {
		return err
	}
	switch report := state.reports[0]; {
	case report.Status == "published":
		end(run, quothv1.PhasePublished, fmt.Sprintf("logged version %d", report.Version))
	case report.Status == "unchanged":
		end(run, quothv1.PhaseUnchanged, fmt.Sprintf("version %d already holds these records", report.Version))
	case state.failure != "":
		end(run, quothv1.PhaseLoggingFailed, state.failure)
	case state.isLost:
		end(run, quothv1.PhaseInterrupted, reportLost)
	case state.problem != nil:
		return state.problem
	}
	if hasSucceeded(run) {
		status.Version, status.Commitment, status.LastSuccessTime = state.reports[0].Version, state.reports[0].Commitment, run.EndTime
	}
	return outcomeOf(run)
}

func end(run *quothv1.Run, phase quothv1.Phase, message string) {
	run.Phase, run.Message, run.EndTime, run.Parts = phase, progress.Shorten(message), new(metav1.Now()), nil
}

func isUnderWay(run *quothv1.Run) bool { return run != nil && run.EndTime == nil }

func hasSucceeded(run *quothv1.Run) bool {
	return run != nil && (run.Phase == quothv1.PhasePublished || run.Phase == quothv1.PhaseUnchanged)
}

// outcomeOf gives a run's phase as the reason of the Ready condition.
func outcomeOf(run *quothv1.Run) error {
	switch reason := string(run.Phase); run.Phase {
	case quothv1.PhaseBuilding:
		stored := slices.DeleteFunc(slices.Clone(run.Parts), func(part string) bool { return part == "" })
		return progress.Waiting(reason, "run %d: %d of %d workers have stored their partitions", run.Number, len(stored), len(run.Parts))
	case quothv1.PhaseLogging:
		return progress.Waiting(reason, "run %d: every partition is stored", run.Number)
	case quothv1.PhaseInterrupted:
		return progress.Waiting(reason, "run %d: %s", run.Number, run.Message)
	case quothv1.PhaseBuildFailed, quothv1.PhaseLoggingFailed:
		return progress.Stalled(reason, "run %d: %s", run.Number, run.Message)
	}
	return nil
}
