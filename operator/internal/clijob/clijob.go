// Package clijob runs the CLI in Jobs, which are the only pods that mount the cluster's key.
package clijob

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

// Paths that a CliJob's arguments may use.
const (
	CertificateFolder = "/etc/quoth-enrolment"
	// InputFile holds what the CliJob's Input gave.
	InputFile = inputFolder + "/input"
	// ReportFile is the file whose content Run returns.
	ReportFile = corev1.TerminationMessagePathDefault
)

const (
	inputFolder = "/etc/quoth-input"
	// InputAnnotation carries the input to the pod, so that no other object has to be made and removed.
	InputAnnotation = "quoth.internal/input"

	// A finished Job stays this long. If its work is still wanted after that, it is run again.
	keepFinishedSeconds = 30
	// This is longer than enrolment waits for a slow TPM.
	deadlineSeconds = 240
)

// CliJob is one `quoth` command, to be run in a Job.
type CliJob struct {
	// Activity is a word such as "Enrolment". It names the Job and the reasons in conditions.
	Activity  string
	Arguments []string
	// Trigger identifies what made the command necessary. A new trigger starts a new Job, even with the same arguments.
	Trigger string
	// Node is the node that the command is about, if any. The Job prefers to run on another.
	Node string
	// Addresses are what the command connects to, besides the log.
	Addresses []string
	// Input is called only when a new Job is made. It may be nil.
	Input func() (string, error)
	// Prunes gives the Job the store, with the right to delete from it, in place of the cluster's key.
	Prunes bool
}

// Runner starts Jobs and reports on them.
type Runner struct {
	Client   client.Client
	Settings *settings.Settings
}

// Run starts the command's Job unless it exists. It returns the report once the Job has succeeded,
// and a progress.NotReadyError while the Job is running or has failed.
func (r Runner) Run(ctx context.Context, command CliJob) (string, error) {
	job := r.job(command)
	running := progress.Waiting(command.Activity+"Running", "the Job %s is running", job.Name)
	err := r.Client.Get(ctx, client.ObjectKeyFromObject(job), job)
	if apierrors.IsNotFound(err) {
		return "", cmp.Or(r.start(ctx, job, command), running)
	} else if err != nil {
		return "", err
	}

	var pods corev1.PodList
	ofJob := client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}
	if err := r.Client.List(ctx, &pods, client.InNamespace(job.Namespace), ofJob); err != nil {
		return "", err
	}
	failure := func(cause string) error {
		return progress.Stalled(command.Activity+"Failed", "%s", strings.TrimSpace(cause))
	}
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if end := container.State.Terminated; end != nil && end.ExitCode == 0 {
				return end.Message, nil
			} else if end != nil {
				return "", failure(end.Message)
			}
		}
	}
	for _, condition := range job.Status.Conditions {
		if condition.Type == batchv1.JobFailed || condition.Type == batchv1.JobFailureTarget {
			failed := failure(fmt.Sprintf("the Job %s failed: %s", job.Name, condition.Message))
			return "", cmp.Or(r.removeIfStuck(ctx, job, pods.Items), failed)
		}
	}
	return "", running
}

func (r Runner) start(ctx context.Context, job *batchv1.Job, command CliJob) (err error) {
	pod := &job.Spec.Template
	if pod.Spec.Affinity, err = r.Placement(ctx, command.Node); err != nil {
		return err
	}
	if command.Input != nil {
		input, err := command.Input()
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, InputAnnotation, input)
	}
	return client.IgnoreAlreadyExists(r.Client.Create(ctx, job))
}

// A pod on a dead node never ends, so its Job would never finish and make way for the next try.
func (r Runner) removeIfStuck(ctx context.Context, job *batchv1.Job, pods []corev1.Pod) error {
	if !slices.ContainsFunc(pods, IsOverdue) {
		return nil
	}
	inBackground := client.PropagationPolicy(metav1.DeletePropagationBackground)
	return client.IgnoreNotFound(r.Client.Delete(ctx, job, inBackground, client.Preconditions{UID: &job.UID}))
}

// IsOverdue is true for a pod that should have ended, as one on a dead node never does.
func IsOverdue(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(time.Now())
}

// The Job's name is derived from the command, so the same command never runs twice at once.
func (r Runner) job(command CliJob) *batchv1.Job {
	component, template := "cli-job", r.signingPod(command)
	if command.Prunes {
		component, template = "prune-job", r.pruningPod(command)
	}
	hash := sha256.Sum256([]byte(strings.Join(command.Arguments, "\x00") + command.Trigger))
	name := fmt.Sprintf("quoth-%s-%x", strings.ToLower(command.Activity), hash[:6])
	return &batchv1.Job{
		ObjectMeta: r.Settings.Meta(name, quothv1.Labels(component)),
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(0)),
			ActiveDeadlineSeconds:   new(int64(deadlineSeconds)),
			TTLSecondsAfterFinished: new(int32(keepFinishedSeconds)),
			Template:                template,
		},
	}
}

// Placement keeps a Job, and so its key, off every node that has failed attestation. The node
// that the command is about is only avoided, so that it can be inspected and enrolled even if no other node may run Jobs.
func (r Runner) Placement(ctx context.Context, own string) (*corev1.Affinity, error) {
	var nodes quothv1.AttestedNodeList
	if err := r.Client.List(ctx, &nodes); err != nil {
		return nil, err
	}
	not := func(node string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}}
	}
	var healthy corev1.NodeSelectorTerm
	for _, node := range nodes.Items {
		reason := progress.Reason(node.Status.Conditions)
		if (reason == quothv1.ReasonRevoked || reason == quothv1.ReasonBootNotListed) && node.Name != own {
			healthy.MatchFields = append(healthy.MatchFields, not(node.Name))
		}
	}
	var affinity corev1.NodeAffinity
	if healthy.MatchFields != nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{healthy}}
	}
	if own != "" {
		elsewhere := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{not(own)}}
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: elsewhere}}
	}
	return &corev1.Affinity{NodeAffinity: &affinity}, nil
}
