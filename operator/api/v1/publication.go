package v1

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Publication publishes a source in a bucket as a dataset, once for each change of its spec and on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=quoth
// +kubebuilder:printcolumn:name=Schedule,type=string,JSONPath=.spec.schedule
// +kubebuilder:printcolumn:name=Version,type=integer,JSONPath=.status.version
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Live,type=string,JSONPath=`.status.conditions[?(@.type=="Live")].status`
// +kubebuilder:printcolumn:name=Succeeded,type=date,JSONPath=.status.lastSuccessTime
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$')",message="the name must be at most 50 lowercase letters, digits and hyphens; put any other name in spec.dataset"
type Publication struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PublicationSpec `json:"spec"`
	// +optional
	Status PublicationStatus `json:"status,omitzero"`
}

// PublicationSpec says what to publish, how and when.
//
// +kubebuilder:validation:XValidation:rule="has(self.dataset) ? has(oldSelf.dataset) && self.dataset == oldSelf.dataset : !has(oldSelf.dataset)",message="dataset cannot change; make another Publication"
// +kubebuilder:validation:XValidation:rule="self.workers <= self.partitions",message="there cannot be more workers than partitions"
// +kubebuilder:validation:XValidation:rule="has(self.oprfKey) == (has(self.options) && has(self.options.mode) && self.options.mode == 'set')",message="a set needs both oprfKey and options.mode: set"
type PublicationSpec struct {
	// The dataset's name in the log, if that differs from this object's name. It cannot be changed.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +kubebuilder:validation:MaxLength=63
	Dataset string `json:"dataset,omitempty"`
	// Where the records come from.
	Source Source `json:"source"`
	// The Secret whose publisher.key signs the versions. The key must be granted for this dataset alone.
	KeySecret SecretName `json:"keySecret"`
	// For a set, its OPRF key. Naming another key rotates it.
	OPRFKey *OPRFKey `json:"oprfKey,omitempty"`
	// Options of `quoth publish`. Those that are left out come from the dataset's latest version.
	Options PublishOptions `json:"options,omitzero"`
	// The number of partitions, or 1 for none. Servers learn log2 of this many bits of each key's hash.
	// +kubebuilder:validation:Enum=1;2;4;8;16;32;64;128;256;512;1024;2048;4096;8192;16384;32768;65536
	Partitions int32 `json:"partitions"`
	// How many pods build the partitions. Each reads the whole source.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Workers int32 `json:"workers,omitempty"`
	// The disk space that each worker gets for its copy of the source and its spool.
	// +kubebuilder:default="10Gi"
	// +kubebuilder:validation:XValidation:rule="quantity(string(self)).isGreaterThan(quantity('0'))",message="scratch must be more than zero"
	Scratch *resource.Quantity `json:"scratch,omitempty"`
	// When to run again, as in a CronJob: five fields, or @hourly, @daily and the like.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="!self.contains('TZ=')",message="put the time zone in timeZone"
	Schedule string `json:"schedule,omitempty"`
	// The schedule's time zone, such as Europe/Oslo.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-+A-Za-z0-9_/]*$`
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// Stops the run that is under way, and starts no other.
	Suspend bool `json:"suspend,omitempty"`
	// Any text. Change it to run again with nothing else changed.
	// +kubebuilder:validation:MaxLength=256
	Revision string `json:"revision,omitempty"`
	// How long the workers may take, and then the Job that logs the version.
	// +kubebuilder:default=43200
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2592000
	TimeoutSeconds int64 `json:"timeoutSeconds,omitempty"`
	// How long earlier versions stay live once every pod serves the new one.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=0
	// +optional
	OverlapSeconds *int32 `json:"overlapSeconds,omitempty"`
}

// SecretName names a Secret in the release's namespace. Whoever writes the spec must have the right to get or to use it.
//
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="!self.startsWith('quoth-')",message="Secrets named quoth-* are the chart's own"
type SecretName string

// Source is some objects in S3, or in a service like it.
type Source struct {
	// Each is s3://BUCKET/KEY, or s3://BUCKET/PREFIX/ for the objects directly under a prefix. They are read as one.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:Pattern=`^s3://[A-Za-z0-9][-A-Za-z0-9._]*/[^?@\x00-\x1f]*$`
	// +kubebuilder:validation:items:MaxLength=1200
	URLs []string `json:"urls"`
	// The Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and if need be AWS_SESSION_TOKEN, AWS_REGION and AWS_ENDPOINT.
	Secret SecretName `json:"secret"`
}

// OPRFKey is a key from `quoth key new-oprf`.
type OPRFKey struct {
	// The Secret that holds the file PUBLIC.key, which the set's Dataset names too.
	Secret SecretName `json:"secret"`
	// The public key.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	Public string `json:"public"`
}

// Text is the value of an option. It is never read as a path or as another option.
//
// +kubebuilder:validation:Pattern=`^[^\x00]+$`
// +kubebuilder:validation:MaxLength=256
type Text string

// PublishOptions are named as in `quoth publish --help`, which explains them.
type PublishOptions struct {
	// +kubebuilder:validation:Enum=keyword;index;set
	Mode Text `json:"mode,omitempty"`
	// +kubebuilder:validation:MaxItems=32
	Key []Text `json:"key,omitempty"`
	// +kubebuilder:validation:MaxItems=256
	Value      []Text `json:"value,omitempty"`
	Format     Text   `json:"format,omitempty"`
	Delimiter  Text   `json:"delimiter,omitempty"`
	NoHeader   bool   `json:"noHeader,omitempty"`
	Comment    Text   `json:"comment,omitempty"`
	Encoding   Text   `json:"encoding,omitempty"`
	Totals     Text   `json:"totals,omitempty"`
	Sheet      Text   `json:"sheet,omitempty"`
	Normalize  Text   `json:"normalize,omitempty"`
	Duplicates Text   `json:"duplicates,omitempty"`
	Engine     Text   `json:"engine,omitempty"`
	// +kubebuilder:validation:Minimum=1
	HeaderLine int64 `json:"headerLine,omitempty"`
	// +kubebuilder:validation:Minimum=1
	RecordSize int64 `json:"recordSize,omitempty"`
	// +kubebuilder:validation:Minimum=1
	Dimensions int64 `json:"dimensions,omitempty"`
	// +kubebuilder:validation:Minimum=1
	Shards int64 `json:"shards,omitempty"`
	// +kubebuilder:validation:Minimum=1
	Batch           int64              `json:"batch,omitempty"`
	MaxBytes        *resource.Quantity `json:"maxBytes,omitempty"`
	Memory          *resource.Quantity `json:"memory,omitempty"`
	AllowLongValues bool               `json:"allowLongValues,omitempty"`
	// +kubebuilder:validation:MaxItems=32
	Unset []Text `json:"unset,omitempty"`
	// It holds only for the run that a change of the spec starts, so scheduled runs keep their guards.
	Force bool `json:"force,omitempty"`
	// It holds only for the run that a change of the spec starts, so scheduled runs keep their guards.
	ChangeSettings bool `json:"changeSettings,omitempty"`
}

// PublicationStatus is all that the operator remembers of a Publication.
type PublicationStatus struct {
	// The run that is under way, or else the last one.
	Run *Run `json:"run,omitempty"`
	// The version that holds the source as it was in the last run that succeeded.
	Version int64 `json:"version,omitempty"`
	// The SHA-256 of that version's manifest.
	Commitment string `json:"commitment,omitempty"`
	// When that run ended.
	LastSuccessTime *metav1.Time `json:"lastSuccessTime,omitempty"`
	// When the schedule next starts a run.
	NextRunTime *metav1.Time `json:"nextRunTime,omitempty"`
	// The versions below this one have had their retirement logged.
	RetiredBefore int64 `json:"retiredBefore,omitempty"`
	// Ready is true if the last run succeeded and no other is under way. Stalled is true if a person must act.
	// Live is true once that run's version is served, and has taken over from those before it.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Phase is how far a run has come.
type Phase string

// A run is under way in the first two phases, and has ended in the others.
const (
	PhaseBuilding      Phase = "Building"
	PhaseLogging       Phase = "Logging"
	PhasePublished     Phase = "Published"
	PhaseUnchanged     Phase = "Unchanged"
	PhaseBuildFailed   Phase = "BuildFailed"
	PhaseLoggingFailed Phase = "LoggingFailed"
	// PhaseInterrupted is followed by a new run at once.
	PhaseInterrupted Phase = "Interrupted"
)

// Run is one attempt to publish the source.
type Run struct {
	// Runs are counted from 1.
	Number int64 `json:"number"`
	// The generation of the spec that it publishes.
	Generation int64 `json:"generation"`
	// Whether the schedule started it, and not a change of the spec.
	Scheduled bool         `json:"scheduled,omitempty"`
	StartTime metav1.Time  `json:"startTime"`
	EndTime   *metav1.Time `json:"endTime,omitempty"`
	// Building, Logging, Published, Unchanged, BuildFailed, LoggingFailed or Interrupted.
	Phase Phase `json:"phase"`
	// How it ended.
	Message string `json:"message,omitempty"`
	// How many of its workers' pods have failed.
	Retries int32 `json:"retries,omitempty"`
	// The digest of each worker's part, which is empty until the worker has stored it.
	Parts []string `json:"parts,omitempty"`
}

// PublicationList is a list of Publications.
//
// +kubebuilder:object:root=true
type PublicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Publication `json:"items"`
}

// LogName is the dataset's name in the log.
func (p *Publication) LogName() string { return cmp.Or(p.Spec.Dataset, p.Name) }
