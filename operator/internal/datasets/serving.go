package datasets

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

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

func requirePodsAdmitted(deployments []appsv1.Deployment) error {
	for _, deployment := range deployments {
		for _, condition := range deployment.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				return progress.Stalled("PodsRefused", "%s", condition.Message)
			}
		}
	}
	return nil
}

// servedVersion is the latest version that answers whichever pod the gateway picks, or zero.
func (p *plan) servedVersion(replicas []replica) int64 {
	for _, version := range p.versions {
		lacksIt := func(r replica) bool {
			return r.isRouted && ShareOf(r.pod).Shard < version.Shards && !r.serves(version.Version)
		}
		if !slices.ContainsFunc(replicas, lacksIt) && p.require(version, replicas) == nil {
			return version.Version
		}
	}
	return 0
}

// require returns nil if each of the version's shards and ranges has a pod that serves it, and otherwise the likeliest cause.
func (p *plan) require(version logview.Version, replicas []replica) error {
	byShare := map[Share][]replica{}
	for _, replica := range replicas {
		share := ShareOf(replica.pod)
		byShare[share] = append(byShare[share], replica)
	}
	for _, group := range p.groups {
		if group.Shard >= version.Shards {
			break
		}
		if err := requireIn(group.Share, version.Version, byShare[group.Share]); err != nil {
			return err
		}
	}
	return nil
}

func requireIn(share Share, version int64, replicas []replica) error {
	var problem error
	for _, replica := range replicas {
		if replica.serves(version) {
			return nil
		}
		if state := replica.versions[version]; state.State == stateFailed {
			problem = progress.Stalled("LoadFailed", "%s cannot load version %d: %s", replica.pod.Name, version, state.Error)
		}
		problem = cmp.Or(problem, progress.PodProblem(replica.pod))
	}
	what := fmt.Sprint("shard ", share.Shard)
	if share.Ranges > 1 {
		what = fmt.Sprintf("range %d/%d of %s", share.Range, share.Ranges, what)
	}
	return cmp.Or(problem, progress.Waiting("Loading", "%s has no pod with version %d yet", what, version))
}
