package progress

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodProblem says why a pod cannot run. It is nil if nothing holds the pod back.
func PodProblem(pod *corev1.Pod) error {
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			return Waiting("Unschedulable", "no node can take %s: %s", pod.Name, condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil || waiting.Message == "" {
			continue
		}
		cause := waiting.Message
		if end := container.LastTerminationState.Terminated; end != nil {
			cause = cmp.Or(end.Message, end.Reason)
		}
		return Stalled("PodFailing", "the %s of %s: %s", container.Name, pod.Name, cause)
	}
	return nil
}
