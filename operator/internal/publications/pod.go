package publications

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	mainContainer = "quoth"
	reportFile    = corev1.TerminationMessagePathDefault

	// The first container writes the configuration here, and the CLI keeps the log's state beside it.
	workFolder = "/var/lib/quoth"
	configFile = workFolder + "/quoth.toml"
	// Only the first container mounts the key's Secret. It checks the key, and leaves a copy that cannot change.
	keySecretFolder = "/etc/quoth-key"
	keyFolder       = "/run/quoth-key"
	keyFile         = "publisher.key"
	storeFolder     = "/etc/quoth-store"
	oprfFolder      = "/etc/quoth-oprf"
	scratchFolder   = "/var/tmp/quoth"
)

// workerPod has the source's credentials, and no signing key.
func (r *Reconciler) workerPod(publication *quothv1.Publication) corev1.PodTemplateSpec {
	chart, size := r.Settings.Publishing, *publication.Spec.Scratch
	resources, scratch := *chart.Resources.DeepCopy(), settings.ScratchVolume("scratch")
	if chart.ScratchClass == "" {
		scratch.EmptyDir.SizeLimit = &size
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[corev1.ResourceEphemeralStorage] = size
	} else {
		scratch.VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &chart.ScratchClass,
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
			},
		}}}
	}
	template := r.pod(chart.BuildPod, publication, workerOptions(publication), scratch)
	container := &template.Spec.Containers[0]
	container.Resources = resources
	// Memory grows with the threads, and by default there would be one for each of the node's cores.
	threads := &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "requests.cpu"}}
	container.Env = append(container.Env, corev1.EnvVar{Name: "RAYON_NUM_THREADS", ValueFrom: threads})
	container.Env = append(container.Env, sourceVariables(publication.Spec.Source.Secret)...)
	return template
}

// sourceVariables takes only these keys from the user's Secret, since other variables could name local files. The first
// two are required, so that the source is never read with the pod's or the node's own identity.
func sourceVariables(secret quothv1.SecretName) (variables []corev1.EnvVar) {
	for i, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_ENDPOINT"} {
		selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: string(secret)}, Key: key, Optional: new(i >= 2)}
		variables = append(variables, corev1.EnvVar{Name: "QUOTH_SOURCE_" + key, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}})
	}
	return variables
}

// signingPod has the dataset's key, and never sees the source.
func (r *Reconciler) signingPod(publication *quothv1.Publication, arguments options) corev1.PodTemplateSpec {
	template := r.pod(r.Settings.Publishing.LogPod, publication, arguments, settings.ScratchVolume("scratch"))
	pod := &template.Spec
	settings.Mount(pod, keyFolder, corev1.Volume{Name: "key", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}})
	pod.Volumes = append(pod.Volumes, filesOf("key-secret", string(publication.Spec.KeySecret), keyFile))
	prepare := &pod.InitContainers[0]
	prepare.Args = append(prepare.Args, "--check-key="+path.Join(keySecretFolder, keyFile), "--dataset="+publication.LogName())
	prepare.VolumeMounts = append(prepare.VolumeMounts, corev1.VolumeMount{Name: "key", MountPath: keyFolder}, corev1.VolumeMount{Name: "key-secret", MountPath: keySecretFolder})
	return template
}

// pod runs the CLI with the log, the right to write to the store, and a set's own OPRF keys.
func (r *Reconciler) pod(base corev1.PodTemplateSpec, publication *quothv1.Publication, arguments options, scratch corev1.Volume) corev1.PodTemplateSpec {
	container := r.Settings.Container(mainContainer, settings.CLI, "--config="+configFile)
	container.Args, container.Env = arguments, []corev1.EnvVar{{Name: "TMPDIR", Value: scratchFolder}}
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")},
	}
	prepare := r.Settings.Container("prepare", settings.Operator, "prepare")
	prepare.Args = []string{
		"--from=" + settings.ClientConfig, "--to=" + configFile,
		"--store=" + r.Settings.Query.Store, "--key=" + path.Join(keyFolder, keyFile), "--oprf=" + oprfFolder,
	}
	prepare.Resources = container.Resources
	prepare.VolumeMounts = []corev1.VolumeMount{{Name: "trust", MountPath: settings.TrustFolder}, {Name: "work", MountPath: workFolder}}

	chart := r.Settings.Publishing
	template := settings.PodFrom(base)
	pod := &template.Spec
	pod.Containers, pod.RestartPolicy = []corev1.Container{container}, corev1.RestartPolicyNever
	// The CLI is its container's first process, and so ignores SIGTERM. It may be killed at any moment.
	pod.TerminationGracePeriodSeconds = new(int64(1))
	settings.Mount(pod, workFolder, settings.ScratchVolume("work"))
	settings.Mount(pod, scratchFolder, scratch)
	if key := publication.Spec.OPRFKey; key != nil {
		settings.Mount(pod, oprfFolder+"/keys", filesOf("oprf", string(key.Secret), r.oprfFiles(publication)...))
	}
	if !r.storeIsBucket() {
		settings.Mount(pod, storeFolder, filesOf("store", chart.StoreSecret, chart.StoreTokenKey))
		prepare.Args = append(prepare.Args, "--store-token="+path.Join(storeFolder, chart.StoreTokenKey))
	} else if chart.StoreSecret != "" {
		pod.Containers[0].EnvFrom = settings.SecretVariables(chart.StoreSecret)
	}
	pod.InitContainers = []corev1.Container{prepare}
	return template
}

// oprfFiles includes the keys of the live versions, without which a rotation could not tell how many members it loses.
func (r *Reconciler) oprfFiles(publication *quothv1.Publication) []string {
	files := []string{fileOf(publication.Spec.OPRFKey)}
	if log, _ := r.Log.Latest(); log != nil {
		for _, version := range log.VersionsOf(publication.LogName()) {
			if version.OPRFKeyFile != "" && !slices.Contains(files, version.OPRFKeyFile) {
				files = append(files, version.OPRFKeyFile)
			}
		}
	}
	return files
}

func fileOf(key *quothv1.OPRFKey) string { return key.Public + ".key" }

// filesOf holds only the named files of a Secret. If one is missing, the pod still starts and says which.
func filesOf(name, secret string, files ...string) corev1.Volume {
	volume := settings.SecretVolume(name, secret)
	volume.Secret.Optional = new(true)
	for _, file := range files {
		volume.Secret.Items = append(volume.Secret.Items, corev1.KeyToPath{Key: file, Path: file})
	}
	return volume
}
