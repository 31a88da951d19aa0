// Package settings reads what the chart tells the operator, and builds the parts that all of the
// operator's pods share.
package settings

import (
	"fmt"
	"maps"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Where the image and the chart put things.
const (
	Programs       = "/usr/bin"
	CLI            = Programs + "/quoth"
	Operator       = Programs + "/quoth-operator"
	TrustFolder    = "/etc/quoth"
	ClientConfig   = TrustFolder + "/quoth.toml"
	TrustConfigMap = "quoth-trust"
	LogAddress     = "quoth-log:7880"
	StoreAddress   = "quoth-store:7881"
	// GatewayURL is the one port of the gateway that query pods may call.
	GatewayURL = "http://quoth-gateway-internal:9090"
	KeySetURL  = GatewayURL + "/jwks"
)

// Settings come from the chart's values, which its schema has checked.
type Settings struct {
	Namespace     string `json:"namespace"`
	NodeNamespace string `json:"nodeNamespace"`
	// Dev makes the operator list boots at the level dev.
	Dev             bool              `json:"dev"`
	Image           string            `json:"image"`
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy"`
	// ReleaseEnclaves lets the cluster's key vouch for the enclaves in the image.
	ReleaseEnclaves   bool              `json:"releaseEnclaves"`
	CommonLabels      map[string]string `json:"commonLabels"`
	CommonAnnotations map[string]string `json:"commonAnnotations"`
	// JobPod has no containers or volumes.
	JobPod     corev1.PodTemplateSpec `json:"jobPod"`
	Query      Query                  `json:"query"`
	Prune      Prune                  `json:"prune"`
	Publishing Publishing             `json:"publishing"`
	Nodes      Nodes                  `json:"nodes"`
}

// Query describes the pods that answer queries.
type Query struct {
	// Pod has no containers or volumes.
	Pod corev1.PodTemplateSpec `json:"pod"`
	// AttesterCommand is the one that the admission policy pins.
	AttesterCommand []string            `json:"attesterCommand"`
	ListenAddress   string              `json:"listenAddress"`
	TPMResource     corev1.ResourceName `json:"tpmResource"`
	Store           string              `json:"store"`
	// StoreSecret holds the AWS_ variables, if the store needs any.
	StoreSecret string `json:"storeSecret"`
	// StoreTokenSecret holds a read-only token under `token`, if the store is the chart's own.
	StoreTokenSecret string `json:"storeTokenSecret"`
	JWT              JWT    `json:"jwt"`
	Quota            Quota  `json:"quota"`
}

// Prune describes the Jobs that apply a Dataset's retention.
type Prune struct {
	// Pod has no containers or volumes.
	Pod corev1.PodTemplateSpec `json:"pod"`
	// Secret lets the Job delete shards. It holds the AWS_ variables for S3, and otherwise `token`. It may be empty.
	Secret string `json:"secret"`
}

// Publishing describes the Jobs of Publications.
type Publishing struct {
	// BuildPod is for workers, and LogPod for the Jobs that have a dataset's key. They have no containers or volumes.
	BuildPod corev1.PodTemplateSpec `json:"buildPod"`
	LogPod   corev1.PodTemplateSpec `json:"logPod"`
	// Resources are a worker's.
	Resources corev1.ResourceRequirements `json:"resources"`
	// ScratchClass is the storage class of the workers' scratch volumes. If it is empty, they use their node's disk.
	ScratchClass string `json:"scratchClass"`
	// StoreSecret lets the Jobs write shards. It holds the AWS_ variables for S3, and otherwise a token under StoreTokenKey.
	StoreSecret   string `json:"storeSecret"`
	StoreTokenKey string `json:"storeTokenKey"`
}

// JWT describes the tokens that the gateway requires. Its issuer is empty if it requires none.
type JWT struct {
	Issuer    string   `json:"issuer"`
	Audiences []string `json:"audiences"`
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
	// MemberLabel marks the nodes that get an agent, and AttestedLabel those that may run query pods.
	MemberLabel   string `json:"memberLabel"`
	AttestedLabel string `json:"attestedLabel"`
	// ControlSelector chooses the nodes that hold keys, which no pool may have. It is empty in the dev profile.
	ControlSelector map[string]string `json:"controlSelector"`
	// Certificates holds a file for each of CertificateOptions, which are options of `quoth node`.
	Certificates       corev1.VolumeSource `json:"certificates"`
	CertificateOptions []string            `json:"certificateOptions"`
	ValidFor           metav1.Duration     `json:"validFor"`
	SilenceTolerance   metav1.Duration     `json:"silenceTolerance"`
	Verifier           string              `json:"verifier"`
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

// Meta is that of an object in the release's namespace, with the chart's common labels and annotations.
func (s *Settings) Meta(name string, labels map[string]string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Namespace: s.Namespace, Labels: map[string]string{}, Annotations: maps.Clone(s.CommonAnnotations)}
	maps.Copy(meta.Labels, s.CommonLabels)
	maps.Copy(meta.Labels, labels)
	return meta
}

// PodFrom copies one of the chart's pods, and gives it the log's keys.
func PodFrom(base corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	pod := base.DeepCopy()
	pod.Spec.Volumes = []corev1.Volume{{Name: "trust", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: TrustConfigMap}},
	}}}
	return *pod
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

// SecretVolume mounts all of a Secret.
func SecretVolume(name, secret string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}}
}

// SecretVariables puts all of a Secret in a container's environment.
func SecretVariables(secret string) []corev1.EnvFromSource {
	return []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}}}
}

// ScratchVolume is empty when the pod starts.
func ScratchVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

// Mount adds a volume to a pod, and mounts it in the pod's first container.
func Mount(pod *corev1.PodSpec, folder string, volume corev1.Volume) {
	pod.Volumes = append(pod.Volumes, volume)
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: folder})
}

// Literal keeps Kubernetes from reading $(NAME) in an argument as a variable.
func Literal(argument string) string { return strings.ReplaceAll(argument, "$", "$$") }
