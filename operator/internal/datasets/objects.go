package datasets

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

// A pod counts as available only after the gateway has had time to discover it.
const minReadySeconds = 3

func (p *plan) objects() []client.Object {
	// A set with no key of its own cannot be served, and a volume that lists no keys would mount every key in the Secret.
	if p.latest.IsSet() && len(p.oprfKeys) == 0 {
		return nil
	}
	var objects []client.Object
	for shard := range p.shards {
		if p.dataset.Spec.SealedNodes == nil {
			objects = append(objects, p.attestedDeployment(shard))
		} else {
			objects = append(objects, p.sealedDeployments(shard)...)
		}
		objects = append(objects, p.service(shard), p.budget(shard))
		if p.dataset.Spec.Autoscaling != nil {
			objects = append(objects, p.autoscaler(shard))
		}
	}
	return objects
}

func (p *plan) attestedDeployment(shard int32) *appsv1.Deployment {
	if p.dataset.Spec.Autoscaling != nil {
		return p.deployment(p.name(shard), p.labels(shard), p.attestedPod(shard), nil)
	}
	return p.deployment(p.name(shard), p.labels(shard), p.attestedPod(shard), new(p.maxReplicas()))
}

// Each replica talks to a different sealed node, so each needs its own Deployment.
func (p *plan) sealedDeployments(shard int32) []client.Object {
	var deployments []client.Object
	nodes := p.dataset.Spec.SealedNodes
	for replica := range p.maxReplicas() {
		name, labels := fmt.Sprintf("%s-r%d", p.name(shard), replica), p.labels(shard)
		labels[quothv1.SealedLabel] = strconv.Itoa(int(replica))
		node := nodes[int(shard*p.maxReplicas()+replica)%len(nodes)]
		deployments = append(deployments, p.deployment(name, labels, p.pod(shard, node), new(int32(1))))
	}
	return deployments
}

func (p *plan) deployment(name string, labels map[string]string, pod corev1.PodTemplateSpec, replicas *int32) *appsv1.Deployment {
	pod.Labels = k8slabels.Merge(pod.Labels, labels)
	rolling := &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("50%"))}
	return &appsv1.Deployment{
		ObjectMeta: p.meta(name, labels),
		Spec: appsv1.DeploymentSpec{
			Replicas:        replicas,
			Selector:        &metav1.LabelSelector{MatchLabels: labels},
			MinReadySeconds: minReadySeconds,
			Strategy:        appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: rolling},
			Template:        pod,
		},
	}
}

func (p *plan) service(shard int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: p.meta(p.name(shard), p.labels(shard)),
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone,
			Selector:  p.labels(shard),
			Ports: []corev1.ServicePort{
				{Name: "api", Port: APIPort, TargetPort: intstr.FromString("api")},
				{Name: "metrics", Port: metricsPort, TargetPort: intstr.FromString("metrics")},
			},
		},
	}
}

func (p *plan) budget(shard int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: p.meta(p.name(shard), p.labels(shard)),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   p.selector(shard),
			MaxUnavailable:             new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

// The enclaves run in the attester's container, so the autoscaler watches that container's CPU.
func (p *plan) autoscaler(shard int32) *autoscalingv2.HorizontalPodAutoscaler {
	scaling := p.dataset.Spec.Autoscaling
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: p.meta(p.name(shard), p.labels(shard)),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: p.name(shard)},
			MinReplicas:    &scaling.MinReplicas,
			MaxReplicas:    scaling.MaxReplicas,
			Metrics: []autoscalingv2.MetricSpec{{
				Type: autoscalingv2.ContainerResourceMetricSourceType,
				ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
					Name:      corev1.ResourceCPU,
					Container: "attester",
					Target:    autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &scaling.TargetCPUPercent},
				},
			}},
		},
	}
}

func (p *plan) meta(name string, labels map[string]string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(p.dataset, quothv1.GroupVersion.WithKind("Dataset"))
	// Setting this would need the permission to update the Dataset's finalizers.
	owner.BlockOwnerDeletion = nil
	meta := p.Meta(name, labels)
	meta.OwnerReferences = []metav1.OwnerReference{*owner}
	return meta
}

func (p *plan) name(shard int32) string { return fmt.Sprintf("quoth-%s-%d", p.dataset.Name, shard) }

// labels select a shard's pods.
func (p *plan) labels(shard int32) map[string]string {
	labels := Labels(p.dataset)
	labels[quothv1.ShardLabel] = strconv.Itoa(int(shard))
	return labels
}

func (p *plan) selector(shard int32) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: p.labels(shard)}
}

// Labels returns the labels that all of a Dataset's objects carry.
func Labels(dataset *quothv1.Dataset) client.MatchingLabels {
	labels := quothv1.Labels("query")
	labels[quothv1.DatasetLabel] = dataset.Name
	return labels
}
