package datasets

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// handover holds the shares whose old Deployments must stay for now. Another number of ranges, or a move to sealed
// nodes, takes other Deployments, so no rolling update keeps the old pods until the new ones serve.
type handover map[Share]bool

func (p *plan) handover(wanted []client.Object, existing map[string]client.Object, replicas []replica) handover {
	// Clients fall back from version to version until one answers, so none before the latest that is complete matters.
	var needed []int64
	for _, version := range p.versions {
		if needed = append(needed, version.Version); p.require(version, replicas) == nil {
			break
		}
	}
	pending, isWanted := handover{}, map[string]bool{}
	for _, object := range wanted {
		isWanted[key(object)] = true
	}
	for name, object := range existing {
		old, isDeployment := object.(*appsv1.Deployment)
		if !isDeployment || isWanted[name] {
			continue
		}
		outgoing := routedIn(old, replicas)
		held := slices.DeleteFunc(slices.Clone(needed), func(version int64) bool {
			return !slices.ContainsFunc(outgoing, func(r replica) bool { return r.serves(version) })
		})
		isLacking := func(object client.Object) bool {
			if _, isDeployment := object.(*appsv1.Deployment); !isDeployment || !ShareOf(object).overlaps(ShareOf(old)) {
				return false
			}
			successor, exists := existing[key(object)].(*appsv1.Deployment)
			return !exists || !canTakeOver(successor, held, replicas)
		}
		if len(outgoing) > 0 && slices.ContainsFunc(wanted, isLacking) {
			pending[ShareOf(old)] = true
		}
	}
	return pending
}

// stillNeeds covers a share's Service, budget and autoscaler too.
func (h handover) stillNeeds(object client.Object) bool { return h[ShareOf(object)] }

// canTakeOver is true once all of a Deployment's pods are available, and each serves all of these versions.
func canTakeOver(successor *appsv1.Deployment, versions []int64, replicas []replica) bool {
	incoming := routedIn(successor, replicas)
	for _, version := range versions {
		if slices.ContainsFunc(incoming, func(r replica) bool { return !r.serves(version) }) {
			return false
		}
	}
	return len(incoming) > 0 && successor.Status.AvailableReplicas >= *successor.Spec.Replicas
}

func routedIn(deployment *appsv1.Deployment, replicas []replica) (routed []replica) {
	selector := labels.SelectorFromValidatedSet(deployment.Spec.Selector.MatchLabels)
	for _, replica := range replicas {
		if replica.isRouted && selector.Matches(labels.Set(replica.pod.Labels)) {
			routed = append(routed, replica)
		}
	}
	return routed
}
