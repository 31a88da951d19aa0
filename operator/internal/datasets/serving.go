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
func (p *plan) servedVersion(deployments []appsv1.Deployment, replicas []replica) int64 {
	for i, version := range p.versions {
		wouldRetire := version.Version > p.dataset.Status.ServedVersion && i < len(p.versions)-1
		if wouldRetire && p.awaitsPods(version, deployments, replicas) {
			continue
		}
		lacksIt := func(r replica) bool {
			return r.isRouted && ShareOf(r.pod).Shard < version.Shards && !r.serves(version.Version)
		}
		if !slices.ContainsFunc(replicas, lacksIt) && p.require(version, replicas) == nil {
			return version.Version
		}
	}
	return 0
}

// awaitsPods is true if a pod may yet become ready without the version. A new pod loads the oldest version first,
// which must not retire under it.
func (p *plan) awaitsPods(version logview.Version, deployments []appsv1.Deployment, replicas []replica) bool {
	wanted := map[Share]group{}
	for _, group := range p.groups {
		if group.Shard < version.Shards {
			wanted[group.Share] = group
		}
	}
	isRolling := func(deployment appsv1.Deployment) bool {
		_, isWanted := wanted[ShareOf(&deployment)]
		return isWanted && deployment.Status.UpdatedReplicas < deployment.Status.Replicas
	}
	isUnsettled := func(r replica) bool {
		group, isWanted := wanted[ShareOf(r.pod)]
		if phase := r.pod.Status.Phase; !isWanted || phase == corev1.PodFailed || phase == corev1.PodSucceeded {
			return false
		}
		// A pod of another size is about to be replaced, though its Deployment may not show that yet.
		hasItsSize := func(c corev1.Container) bool { return slices.Contains(c.Args, group.memoryArgument()) }
		isStarting := !r.holds(version.Version) && progress.PodProblem(r.pod) == nil
		return isStarting || !slices.ContainsFunc(r.pod.Spec.Containers, hasItsSize)
	}
	return slices.ContainsFunc(deployments, isRolling) || slices.ContainsFunc(replicas, isUnsettled)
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
