package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"quoth.invalid/quoth/operator/internal/settings"
)

// APIPort is the port on which a query pod takes requests from the gateway.
const APIPort = 7878

const (
	metricsPort  = 9090
	socketFolder = "/run/quoth"
	oprfFolder   = "/etc/quoth-oprf"
	storeFolder  = "/etc/quoth-store"
	// The gateway puts the caller's identity in this header, replacing any that the caller sent.
	identityHeader = "quoth-identity"

	// This covers the attester itself and the messages that it relays.
	attesterMiB = 256
	// The server's limit covers its key cache, its budget for requests, and copies of those requests.
	serverRequestMiB = 128
	serverLimitMiB   = 3 << 10

	// The gateway stops sending to a terminating pod within two seconds. The server then takes up to 25 s to drain.
	preStopSeconds = 4
	graceSeconds   = 45
)

// attestedPod adds an attester to the server's pod, which must therefore run on an attested node.
func (p *plan) attestedPod(group group) corev1.PodTemplateSpec {
	template := p.pod(group, socketFolder+"/attester")
	pod := &template.Spec
	pod.InitContainers = []corev1.Container{p.attester(group)}
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "socket", MountPath: socketFolder})
	pod.Volumes = append(pod.Volumes, settings.ScratchVolume("socket"))
	pod.NodeSelector[p.Nodes.AttestedLabel] = "true"
	return template
}

// pod holds only a server. The server is not trusted, so the pod can run on any node.
func (p *plan) pod(group group, attester string) corev1.PodTemplateSpec {
	template, spec := settings.PodFrom(p.Query.Pod), p.dataset.Spec
	pod := &template.Spec
	pod.Containers = []corev1.Container{p.server(group, attester)}
	pod.TerminationGracePeriodSeconds = new(int64(graceSeconds))
	if p.latest.IsSet() {
		pod.Volumes = append(pod.Volumes, p.keyVolume())
	}
	if name := p.Query.StoreTokenSecret; name != "" {
		pod.Volumes = append(pod.Volumes, settings.SecretVolume("store", name))
	}

	pod.NodeSelector, pod.Tolerations = labels.Merge(pod.NodeSelector, spec.NodeSelector), append(pod.Tolerations, spec.Tolerations...)
	if pod.TopologySpreadConstraints == nil {
		pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey:       corev1.LabelHostname,
			MaxSkew:           1,
			WhenUnsatisfiable: corev1.ScheduleAnyway,
			MatchLabelKeys:    []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}}
	}
	// The chart's values cannot name a shard's labels.
	for i := range pod.TopologySpreadConstraints {
		spread := &pod.TopologySpreadConstraints[i]
		spread.LabelSelector = cmp.Or(spread.LabelSelector, p.selector(group))
	}
	return template
}

// The admission policy refuses any change to this container but to its resources.
func (p *plan) attester(group group) corev1.Container {
	container := p.Container("attester", p.Query.AttesterCommand...)
	container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	container.VolumeMounts = []corev1.VolumeMount{{Name: "socket", MountPath: socketFolder}}
	cpu := cmp.Or(p.dataset.Spec.CPU, resource.NewQuantity(int64(p.dataset.Spec.Threads), resource.DecimalSI))
	memory := mebibytes(group.enclaveMiB + attesterMiB)
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: *cpu, corev1.ResourceMemory: memory},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: memory, p.Query.TPMResource: resource.MustParse("1")},
	}
	return container
}

func (p *plan) server(group group, attester string) corev1.Container {
	container := p.Container("server", path.Join(settings.Programs, p.latest.Server))
	container.Args = []string{
		"--listen=" + net.JoinHostPort(p.Query.ListenAddress, strconv.Itoa(APIPort)),
		"--metrics-listen=" + net.JoinHostPort(p.Query.ListenAddress, strconv.Itoa(metricsPort)),
		"--attester=" + attester,
		"--enclave=" + path.Join(settings.Programs, p.latest.DefaultEnclave),
		"--log=http://" + settings.LogAddress,
		"--trust=" + settings.TrustFolder + "/trust.toml",
		"--store=" + p.Query.Store,
		"--keys-from=" + settings.GatewayURL,
		"--dataset=" + p.dataset.LogName(),
		fmt.Sprint("--shard=", group.Shard),
		fmt.Sprint("--threads=", p.dataset.Spec.Threads),
		group.memoryArgument(),
	}
	if group.Ranges > 1 {
		container.Args = append(container.Args, fmt.Sprintf("--range=%d/%d", group.Range, group.Ranges))
	}
	container.Ports = []corev1.ContainerPort{{Name: "api", ContainerPort: APIPort}, {Name: "metrics", ContainerPort: metricsPort}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "trust", MountPath: settings.TrustFolder}}
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: mebibytes(serverRequestMiB)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: mebibytes(serverLimitMiB)},
	}
	container.ReadinessProbe, container.LivenessProbe = probe("/readyz", 2), probe("/healthz", 20)
	container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: preStopSeconds}}}
	if name := p.Query.StoreSecret; name != "" {
		container.EnvFrom = settings.SecretVariables(name)
	}
	if p.Query.StoreTokenSecret != "" {
		container.Args = append(container.Args, "--store-token="+storeFolder+"/token")
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "store", MountPath: storeFolder})
	}
	if p.latest.IsSet() {
		container.Args = append(container.Args, "--oprf-keys="+oprfFolder)
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: oprfVolume, MountPath: oprfFolder})
		p.addQuota(&container)
	}
	container.Args = append(container.Args, p.accessArguments()...)
	for i, argument := range container.Args {
		container.Args[i] = settings.Literal(argument)
	}
	return container
}

func (g group) memoryArgument() string { return fmt.Sprint("--enclave-memory=", g.enclaveMiB) }

func (p *plan) addQuota(server *corev1.Container) {
	if p.quota == 0 {
		server.Args = append(server.Args, "--quota=unlimited")
		return
	}
	quota := p.Query.Quota
	server.Args = append(server.Args, fmt.Sprint("--quota=", p.quota), "--quota-window="+quota.Window, "--identity-header="+identityHeader)
	for _, identity := range slices.Sorted(maps.Keys(quota.Identities)) {
		server.Args = append(server.Args, fmt.Sprintf("--quota-for=%s=%d", identity, quota.Identities[identity]))
	}
	url := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: quota.StoreSecret}, Key: "url"}
	server.Env = []corev1.EnvVar{{Name: "QUOTH_QUOTA_STORE", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: url}}}
}

func probe(endpoint string, periodSeconds int32) *corev1.Probe {
	get := &corev1.HTTPGetAction{Path: endpoint, Port: intstr.FromString("metrics")}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: periodSeconds, TimeoutSeconds: 5}
}

func mebibytes(count int64) resource.Quantity {
	return *resource.NewQuantity(count*mebibyte, resource.BinarySI)
}
