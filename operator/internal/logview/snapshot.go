package logview

import (
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// The states of a subject. One that was never listed, or was reset, has no Listing.
const (
	Live    = "live"
	Revoked = "revoked"
)

// Snapshot is the state of the log at one time. It is shared, so it must not be modified.
type Snapshot struct {
	Listings []Listing
	// Versions are the live versions of all datasets, with each dataset's newest first.
	Versions []Version
}

// Listing is a line of `quoth log status --json`.
type Listing struct {
	Subject string `json:"subject"`
	State   string `json:"state"`
	// Lapse says why the subject is not live, as in "has expired".
	Lapse string `json:"lapse"`
	// Signer is the NAME+ID of the key that signed it.
	Signer string `json:"signer"`
	Body   Body   `json:"body"`
}

// Body has the fields of node, platform and grant entries.
type Body struct {
	Name                string            `json:"name"`
	EKCertificateSHA256 string            `json:"ek_certificate_sha256"`
	Platforms           []string          `json:"platforms"`
	ExpiresAt           uint64            `json:"expires_at"`
	PCRs                map[string]string `json:"sha256_pcrs"`
	Key                 string            `json:"key"`
	// Role is a string or an object.
	Role any `json:"role"`
}

// Version is a line of `quoth list --json`.
type Version struct {
	Name     string `json:"name"`
	Version  int64  `json:"version"`
	Scheme   string `json:"scheme"`
	Shards   int32  `json:"shards"`
	Manifest string `json:"manifest"`
	// Kind is lookup, set, circuit or outside.
	Kind string `json:"kind"`
	// Server and Enclave are the file names of the programs that answer for this version. They are
	// empty if this release has none.
	Server  string `json:"server"`
	Enclave string `json:"enclave"`
	// KeyedEnclave is the program that clients give their keys to, if the version needs one. It may be Enclave too.
	KeyedEnclave string `json:"keyed_enclave"`
	// DefaultEnclave is the server's --enclave, beside which it finds the enclaves of its other engines.
	// It is the same for all of a server's engines, so a change of engine does not replace any pod.
	DefaultEnclave string `json:"default_enclave"`
	// RangeBytes estimates the memory of one shard's enclave, when the partitions are served in 1, 2, 4 and so on ranges,
	// up to one for each. It is empty if the manifest is not understood.
	RangeBytes []int64 `json:"range_bytes"`
	// OPRFKeyFile names a set's OPRF key. It is empty for other kinds, and if the key belongs to another set.
	OPRFKeyFile string `json:"oprf_key_file"`
}

// IsSet reports whether the version answers set intersections, and so needs an OPRF key and a quota.
func (v Version) IsSet() bool { return v.Kind == "set" }

// Partitions is one for a version that has none.
func (v Version) Partitions() int32 { return 1 << max(len(v.RangeBytes)-1, 0) }

// EnclaveBytes estimates the memory of the enclave for one of so many ranges, which must be a power of two.
func (v Version) EnclaveBytes(ranges int32) int64 {
	if len(v.RangeBytes) == 0 {
		return 0
	}
	return v.RangeBytes[bits.TrailingZeros32(uint32(min(ranges, v.Partitions())))]
}

// SoleGrants lists the live grants that allow publishing this dataset and nothing else.
func (s *Snapshot) SoleGrants(dataset string) []Listing {
	sole := map[string]any{"publisher_of": []any{dataset}}
	return slices.DeleteFunc(s.Where("key/"), func(l Listing) bool { return !l.IsLive() || !reflect.DeepEqual(l.Body.Role, sole) })
}

// Listing returns nil for a subject that the log does not list.
func (s *Snapshot) Listing(subject string) *Listing {
	if i := slices.IndexFunc(s.Listings, func(l Listing) bool { return l.Subject == subject }); i >= 0 {
		return &s.Listings[i]
	}
	return nil
}

// Where lists the subjects that start with a prefix, such as "node/".
func (s *Snapshot) Where(prefix string) (found []Listing) {
	for _, listing := range s.Listings {
		if strings.HasPrefix(listing.Subject, prefix) {
			found = append(found, listing)
		}
	}
	return found
}

// Enrolments lists a node's entries. It has one for each attestation key that it was ever enrolled with.
func (s *Snapshot) Enrolments(name string) []Listing {
	return slices.DeleteFunc(s.Where("node/"), func(l Listing) bool { return l.Body.Name != name })
}

// VersionsOf lists a dataset's live versions, newest first. It leaves out those that need another
// server than the newest does.
func (s *Snapshot) VersionsOf(name string) []Version {
	var versions []Version
	for _, version := range s.Versions {
		if version.Name == name && (versions == nil || version.Server == versions[0].Server) {
			versions = append(versions, version)
		}
	}
	return versions
}

// IsLive may be called on nil, which is not live.
func (l *Listing) IsLive() bool { return l != nil && l.State == Live }
