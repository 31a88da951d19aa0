package clijob

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"quoth.invalid/quoth/operator/internal/settings"
)

const storeFolder = "/etc/quoth-store"

// signingPod has the cluster's key, and what enrolment needs.
func (r Runner) signingPod(command CliJob) corev1.PodTemplateSpec {
	template := r.pod(r.Settings.JobPod, command)
	input := corev1.DownwardAPIVolumeFile{Path: path.Base(InputFile), FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + InputAnnotation + "']"}}
	inputs := &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{input}}
	settings.Mount(&template.Spec, settings.TrustFolder+"/keys", settings.SecretVolume("key", "quoth-cluster-key"))
	settings.Mount(&template.Spec, CertificateFolder, corev1.Volume{Name: "certificates", VolumeSource: r.Settings.Nodes.Certificates})
	settings.Mount(&template.Spec, inputFolder, corev1.Volume{Name: "input", VolumeSource: corev1.VolumeSource{DownwardAPI: inputs}})
	return template
}

// pruningPod can delete from the store, and has no key.
func (r Runner) pruningPod(command CliJob) corev1.PodTemplateSpec {
	store, secret := r.Settings.Query.Store, r.Settings.Prune.Secret
	if store == "http://"+settings.StoreAddress {
		command.Addresses = []string{settings.StoreAddress}
	}
	template := r.pod(r.Settings.Prune.Pod, command)
	container := &template.Spec.Containers[0]
	container.Args = append(container.Args, "--store="+store)
	switch {
	case secret == "":
	case strings.HasPrefix(store, "s3://"):
		container.EnvFrom = settings.SecretVariables(secret)
	default:
		container.Args = append(container.Args, "--store-token="+storeFolder+"/token")
		settings.Mount(&template.Spec, storeFolder, settings.SecretVolume("store", secret))
	}
	return template
}

func (r Runner) pod(base corev1.PodTemplateSpec, command CliJob) corev1.PodTemplateSpec {
	container := r.Settings.Container("quoth", settings.CLI, "--config", settings.ClientConfig)
	container.Args = slices.Clone(command.Arguments)
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
	}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "trust", MountPath: settings.TrustFolder}}

	template := settings.PodFrom(base)
	pod := &template.Spec
	pod.Containers, pod.RestartPolicy = []corev1.Container{container}, corev1.RestartPolicyNever
	// Some networks take a moment to apply their policies to a new pod, and the Job is tried only once.
	await := append([]string{settings.Operator, "await", settings.LogAddress}, command.Addresses...)
	pod.InitContainers = []corev1.Container{r.Settings.Container("await", await...)}
	pod.InitContainers[0].Resources = container.Resources
	settings.Mount(pod, settings.TrustFolder+"/client-state", settings.ScratchVolume("state"))
	return template
}
