package datasets

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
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
	for _, group := range p.groups {
		if p.dataset.Spec.SealedNodes == nil {
			objects = append(objects, p.attestedDeployment(group))
		} else {
			objects = append(objects, p.sealedDeployments(group)...)
		}
		objects = append(objects, p.service(group), p.budget(group))
		if p.dataset.Spec.Autoscaling != nil {
			objects = append(objects, p.autoscaler(group))
		}
	}
	return objects
}

func (p *plan) attestedDeployment(group group) *appsv1.Deployment {
	if p.dataset.Spec.Autoscaling != nil {
		return p.deployment(p.name(group), p.labels(group), p.attestedPod(group), nil)
	}
	return p.deployment(p.name(group), p.labels(group), p.attestedPod(group), new(p.maxReplicas()))
}

// Each replica talks to a different sealed node, so each needs its own Deployment.
func (p *plan) sealedDeployments(group group) []client.Object {
	var deployments []client.Object
	nodes := p.dataset.Spec.SealedNodes
	for replica := range p.maxReplicas() {
		name, labels := fmt.Sprintf("%s-r%d", p.name(group), replica), p.labels(group)
		labels[quothv1.SealedLabel] = strconv.Itoa(int(replica))
		node := nodes[int((group.Shard*group.Ranges+group.Range)*p.maxReplicas()+replica)%len(nodes)]
		deployments = append(deployments, p.deployment(name, labels, p.pod(group, node), new(int32(1))))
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

func (p *plan) service(group group) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: p.meta(p.name(group), p.labels(group)),
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone,
			Selector:  p.labels(group),
			Ports: []corev1.ServicePort{
				{Name: "api", Port: APIPort, TargetPort: intstr.FromString("api")},
				{Name: "metrics", Port: metricsPort, TargetPort: intstr.FromString("metrics")},
			},
		},
	}
}

func (p *plan) budget(group group) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: p.meta(p.name(group), p.labels(group)),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   p.selector(group),
			MaxUnavailable:             new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

// The enclaves run in the attester's container, so the autoscaler watches that container's CPU.
func (p *plan) autoscaler(group group) *autoscalingv2.HorizontalPodAutoscaler {
	scaling := p.dataset.Spec.Autoscaling
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: p.meta(p.name(group), p.labels(group)),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: p.name(group)},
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
	meta := p.Meta(name, labels)
	meta.OwnerReferences = quothv1.OwnedBy(p.dataset, "Dataset")
	return meta
}

func (p *plan) name(group group) string {
	name := fmt.Sprintf("quoth-%s-%s", p.dataset.Name, group.Share)
	if len(name) > validation.DNS1035LabelMaxLength {
		// A Service's name cannot be so long.
		return fmt.Sprintf("quoth-%.32s-%.4x-%s", p.dataset.Name, sha256.Sum256([]byte(p.dataset.Name)), group.Share)
	}
	return name
}

// labels select a group's pods. A Deployment's selector cannot change, and must not take in the pods of another
// number of ranges, so the range is part of the shard's label.
func (p *plan) labels(group group) map[string]string {
	labels := Labels(p.dataset)
	labels[quothv1.ShardLabel] = group.String()
	return labels
}

func (p *plan) selector(group group) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: p.labels(group)}
}

// Labels returns the labels that all of a Dataset's objects carry.
func Labels(dataset *quothv1.Dataset) client.MatchingLabels {
	labels := quothv1.Labels("query")
	labels[quothv1.DatasetLabel] = dataset.Name
	return labels
}
