package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

const (
	enrolmentPort = "7879"
	dynamicLaunch = "--dynamic-launch"
)

// enrol starts or renews an enrolment. It returns nil if the log's entry matches the spec and has more than half its time left.
func (r *Reconciler) enrol(ctx context.Context, node *quothv1.AttestedNode, log *logview.Snapshot, enrolment *logview.Listing) error {
	validFor, platforms := r.Settings.Nodes.ValidFor.Duration, slices.Sorted(slices.Values(node.Spec.Platforms))
	if node.Spec.EKCertificateSHA256 == "" && !r.Settings.Dev {
		return progress.Stalled("TPMNotPinned", "set spec.ekCertificateSHA256, or any genuine TPM could stand in for this node's")
	}
	for _, name := range platforms {
		if err := r.requirePlatform(ctx, log, name); err != nil {
			return err
		}
	}
	agent, err := r.agent(ctx, node.Name)
	enroller := enrollerOf(node, agent)
	node.Status.ExpiresAt = nil
	if enrolment.IsLive() {
		expiresAt := time.Unix(int64(min(enrolment.Body.ExpiresAt, math.MaxUint32)), 0)
		node.Status.ExpiresAt = &metav1.Time{Time: expiresAt}
		isSameKey := enrolment.Subject == node.Status.Subject && enroller == node.Status.Enroller
		if isSameKey && slices.Equal(enrolment.Body.Platforms, platforms) && time.Until(expiresAt) > validFor/2 {
			return nil
		}
	}

	if agent == nil {
		return cmp.Or(err, progress.Waiting("NoAgent", "no node agent is ready on the node %s", node.Name))
	}
	address := net.JoinHostPort(agent.Status.PodIP, enrolmentPort)
	arguments := []string{
		"node", "enroll", address, "--name", node.Name,
		"--ek-roots", clijob.EnrolmentFolder + "/ek-roots.pem", "--ek-intermediates", clijob.EnrolmentFolder + "/ek-intermediates.pem",
		"--valid-for", fmt.Sprintf("%ds", int64(validFor.Seconds())), "--report", clijob.ReportFile,
	}
	for _, name := range platforms {
		arguments = append(arguments, "--platform", name)
	}
	if hash := node.Spec.EKCertificateSHA256; hash != "" {
		arguments = append(arguments, "--ek-sha256", hash)
	} else {
		arguments = append(arguments, "--any-tpm")
	}
	if r.Settings.Nodes.DynamicLaunch {
		arguments = append(arguments, dynamicLaunch)
	}
	enrol := clijob.CliJob{Activity: "Enrolment", Arguments: arguments, Trigger: enroller, Node: node.Name, Addresses: []string{address}}
	text, err := r.Jobs.Run(ctx, enrol)
	if notReady, isNotReady := errors.AsType[*progress.NotReadyError](err); isNotReady && notReady.IsStalled && enroller != node.Status.Enroller {
		// The log's entry may be for a key that the node no longer signs with.
		node.Status.Subject = ""
		return cmp.Or(r.withdraw(ctx, node.Name), err)
	} else if err != nil {
		return err
	}
	var report struct {
		Subject   string `json:"subject"`
		EKModulus []byte `json:"ek_modulus"`
	}
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		return fmt.Errorf("the enrolment's report is malformed: %w", err)
	}
	node.Status.Subject, node.Status.EKModulus, node.Status.Enroller = report.Subject, report.EKModulus, enroller
	return progress.Waiting("EnrolmentRunning", "the enrolment is on its way to the log")
}

// enrollerOf identifies the container that answers enrolment, if dynamic launch is on. A key is bound to
// one launch, so a new container, as after a reboot, may have a new key that needs enrolling.
func enrollerOf(node *quothv1.AttestedNode, agent *corev1.Pod) string {
	switch {
	case agent == nil || len(agent.Status.InitContainerStatuses) == 0:
		return node.Status.Enroller
	case slices.Contains(agent.Spec.InitContainers[0].Command, dynamicLaunch):
		return agent.Status.InitContainerStatuses[0].ContainerID
	}
	return ""
}

// A software TPM measures nothing, so its platform is the same everywhere and the operator can add it to the log itself.
func (r *Reconciler) requirePlatform(ctx context.Context, log *logview.Snapshot, name string) error {
	switch platform := log.Listing("platform/" + name); {
	case platform.IsLive() && !r.hasLaunchIfRequired(platform):
		return progress.Stalled("NoDynamicLaunch", "the chart requires a dynamic launch, and the platform %s pins none", name)
	case platform.IsLive():
		return nil
	case platform != nil:
		return progress.Stalled("NoPlatform", "the platform %s %s", name, platform.Lapse)
	case r.Settings.Dev && name == devPlatform:
		arguments := []string{"platform", "add", name, "--level", "dev", "--pcrs", clijob.EnrolmentFolder + "/dev.pcrs"}
		_, err := r.Jobs.Run(ctx, clijob.CliJob{Activity: "Platform", Arguments: arguments})
		return cmp.Or(err, progress.Waiting("PlatformRunning", "the platform is on its way to the log"))
	}
	return progress.Stalled("NoPlatform", "the platform %s is not in the log; see `quoth platform add`", name)
}
