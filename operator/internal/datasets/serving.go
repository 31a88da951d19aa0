package datasets

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/progress"
)

const maxListingBytes = 1 << 20

func (r *Reconciler) countReplicas(ctx context.Context, dataset *quothv1.Dataset) ([]appsv1.Deployment, error) {
	var deployments appsv1.DeploymentList
	if err := r.List(ctx, &deployments, client.InNamespace(dataset.Namespace), Labels(dataset)); err != nil {
		return nil, err
	}
	status := &dataset.Status
	status.Replicas, status.ReadyReplicas = 0, 0
	for _, deployment := range deployments.Items {
		status.Replicas += *deployment.Spec.Replicas
		status.ReadyReplicas += deployment.Status.ReadyReplicas
	}
	return deployments.Items, nil
}

// checkServing returns nil if every shard has a pod with the latest version, and otherwise the likeliest cause.
func (r *Reconciler) checkServing(ctx context.Context, dataset *quothv1.Dataset, deployments []appsv1.Deployment) error {
	for _, deployment := range deployments {
		for _, condition := range deployment.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				return progress.Stalled("PodsRefused", "%s", condition.Message)
			}
		}
	}
	for shard := range dataset.Status.Shards {
		labels := Labels(dataset)
		labels[quothv1.ShardLabel] = strconv.Itoa(int(shard))
		var pods corev1.PodList
		if err := r.List(ctx, &pods, client.InNamespace(dataset.Namespace), labels); err != nil {
			return err
		}
		if err := r.checkShard(ctx, dataset, pods.Items); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) checkShard(ctx context.Context, dataset *quothv1.Dataset, pods []corev1.Pod) error {
	version := dataset.Status.Version
	var problem error
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		switch state, cause := r.stateOf(ctx, &pod, version); {
		case state == "STATE_READY" && MayServe(dataset, &pod):
			return nil
		case state == "STATE_FAILED":
			problem = progress.Stalled("LoadFailed", "%s cannot load version %d: %s", pod.Name, version, cause)
		}
		problem = cmp.Or(problem, podProblem(&pod))
	}
	return cmp.Or(problem, progress.Waiting("Loading", "some shard has no pod with version %d yet", version))
}

// stateOf asks a pod for the state of a version. The state is empty if the pod does not answer.
func (r *Reconciler) stateOf(ctx context.Context, pod *corev1.Pod, version int64) (state, cause string) {
	if pod.Status.PodIP == "" {
		return "", ""
	}
	url := "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(metricsPort)) + "/v1/datasets"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", ""
	}
	response, err := r.Pods.Do(request)
	if err != nil {
		return "", ""
	}
	defer response.Body.Close() //nolint:errcheck // The body was only read.
	var listing struct {
		Shards []struct {
			Version int64  `json:"version,string"`
			State   string `json:"state"`
			Error   string `json:"error"`
		} `json:"shards"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&listing) == nil {
		for _, shard := range listing.Shards {
			if shard.Version == version {
				return shard.State, shard.Error
			}
		}
	}
	return "", ""
}

func podProblem(pod *corev1.Pod) error {
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			return progress.Waiting("Unschedulable", "no node can take %s: %s", pod.Name, condition.Message)
		}
	}
	for _, container := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
		waiting := container.State.Waiting
		if waiting == nil || waiting.Message == "" {
			continue
		}
		cause := waiting.Message
		if end := container.LastTerminationState.Terminated; end != nil {
			cause = cmp.Or(end.Message, end.Reason)
		}
		return progress.Stalled("PodFailing", "the %s of %s: %s", container.Name, pod.Name, cause)
	}
	return nil
}
