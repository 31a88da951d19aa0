package datasets

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const oprfVolume = "oprf"

// requireOwnKey fails for a set whose latest version names the OPRF key of another dataset.
func (p *plan) requireOwnKey() error {
	if !p.latest.IsSet() || p.latest.OPRFKeyFile != "" {
		return nil
	}
	return progress.Stalled("ForeignOPRFKey", "version %d of %s names another dataset's OPRF key; publish it with --rotate-key", p.latest.Version, p.latest.Name)
}

// keyVolume holds only this set's keys, though the Secret may hold every set's.
func (p *plan) keyVolume() corev1.Volume {
	volume := settings.SecretVolume(oprfVolume, p.dataset.Spec.OPRFKeySecret)
	for _, file := range p.oprfKeys {
		volume.Secret.Items = append(volume.Secret.Items, corev1.KeyToPath{Key: file, Path: file})
	}
	// If the Secret lacks a key, the pod still starts and reports which one. The file appears once the Secret has it.
	volume.Secret.Optional = new(true)
	return volume
}

// keepKeys keeps the keys of retired versions in a running Deployment, so that only a new key replaces its pods.
func keepKeys(wanted, running *appsv1.Deployment) {
	needed, held := keysOf(wanted), keysOf(running)
	if needed == nil || held == nil {
		return
	}
	if !slices.ContainsFunc(needed.Items, func(item corev1.KeyToPath) bool { return !slices.Contains(held.Items, item) }) {
		needed.Items = held.Items
	}
}

func keysOf(deployment *appsv1.Deployment) *corev1.SecretVolumeSource {
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.Name == oprfVolume {
			return volume.Secret
		}
	}
	return nil
}
