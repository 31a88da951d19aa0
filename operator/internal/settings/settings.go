// Package settings reads what the chart tells the operator, and builds the parts that all of the
// operator's pods share.
package settings

import (
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Where the image and the chart put things.
const (
	Programs       = "/usr/bin"
	CLI            = Programs + "/quoth"
	TrustFolder    = "/etc/quoth"
	ClientConfig   = TrustFolder + "/quoth.toml"
	TrustConfigMap = "quoth-trust"
	LogAddress     = "quoth-log:7880"
)

const unprivilegedID = 65532

// Settings come from the chart's values, which its schema has checked.
type Settings struct {
	Namespace     string `json:"namespace"`
	NodeNamespace string `json:"nodeNamespace"`
	// Dev makes the operator enrol every node that has an agent, whatever its TPM, at level dev.
	Dev              bool                          `json:"dev"`
	Image            string                        `json:"image"`
	ImagePullPolicy  corev1.PullPolicy             `json:"imagePullPolicy"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets"`
	// ReleaseEnclaves lets the cluster's key vouch for the enclaves in the image.
	ReleaseEnclaves bool      `json:"releaseEnclaves"`
	Jobs            Placement `json:"jobs"`
	Query           Query     `json:"query"`
	Nodes           Nodes     `json:"nodes"`
}

// Placement is where a pod may run.
type Placement struct {
	NodeSelector map[string]string   `json:"nodeSelector"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
}

// Query describes the pods that answer queries.
type Query struct {
	// AttesterCommand is the one that the admission policy pins.
	AttesterCommand []string `json:"attesterCommand"`
	ListenAddress   string   `json:"listenAddress"`
	TPMGroup        int64    `json:"tpmGroup"`
	Store           string   `json:"store"`
	// StoreSecret holds the AWS_ variables, if the store needs any.
	StoreSecret string `json:"storeSecret"`
	// StoreTokenSecret holds a read-only token under `token`, if the store is the chart's own.
	StoreTokenSecret string `json:"storeTokenSecret"`
	Quota            Quota  `json:"quota"`
}

// Quota limits how many items one identity may test against a set.
type Quota struct {
	// Items is zero for no limit.
	Items      int64            `json:"items"`
	Window     string           `json:"window"`
	Identities map[string]int64 `json:"identities"`
	// StoreSecret holds the store's URL under `url`. A set with a quota needs one.
	StoreSecret string `json:"storeSecret"`
}

// Nodes describes enrolment and Keylime.
type Nodes struct {
	ValidFor         metav1.Duration `json:"validFor"`
	SilenceTolerance metav1.Duration `json:"silenceTolerance"`
	Verifier         string          `json:"verifier"`
	Registrar        string          `json:"registrar"`
	// DynamicLaunch admits only nodes that booted with a dynamic launch.
	DynamicLaunch bool `json:"dynamicLaunch"`
}

// Load reads the settings file, and refuses unknown fields.
func Load(path string) (*Settings, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var settings Settings
	if err := yaml.UnmarshalStrict(text, &settings); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &settings, nil
}

// Pod returns a pod that passes the restricted Pod Security level and has no token for the API server.
func (s *Settings) Pod() corev1.PodSpec {
	return corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		ImagePullSecrets:             s.ImagePullSecrets,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			RunAsUser:      new(int64(unprivilegedID)),
			RunAsGroup:     new(int64(unprivilegedID)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{ConfigMapVolume("trust", TrustConfigMap)},
	}
}

// Container runs a program of Quoth's image with no privilege.
func (s *Settings) Container(name string, command ...string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    s.Image,
		ImagePullPolicy:          s.ImagePullPolicy,
		Command:                  command,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// ConfigMapVolume mounts all of a ConfigMap.
func ConfigMapVolume(name, configMap string) corev1.Volume {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}}
}

// SecretVolume mounts all of a Secret.
func SecretVolume(name, secret string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}}
}

// ScratchVolume is empty when the pod starts.
func ScratchVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}
