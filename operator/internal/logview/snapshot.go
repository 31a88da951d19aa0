package logview

import (
	"slices"
	"strings"
)

// The states of a subject. One that was never listed, or was reset, has no Listing.
const (
	Live    = "live"
	Revoked = "revoked"
)

// Snapshot is the log at one time. Nobody changes it.
type Snapshot struct {
	Listings []Listing
	// Versions are the live ones, each dataset's newest first.
	Versions []Version
}

// Listing is a line of `quoth log status --json`.
type Listing struct {
	Subject string `json:"subject"`
	State   string `json:"state"`
	// Lapse says why it is not live, as in "has expired".
	Lapse string `json:"lapse"`
	Body  Body   `json:"body"`
}

// Body has the fields of node and platform entries.
type Body struct {
	Name                string         `json:"name"`
	EKCertificateSHA256 string         `json:"ek_certificate_sha256"`
	Platforms           []string       `json:"platforms"`
	ExpiresAt           uint64         `json:"expires_at"`
	PCRs                map[int]string `json:"sha256_pcrs"`
}

// Version is a line of `quoth list --json`.
type Version struct {
	Name     string `json:"name"`
	Version  int64  `json:"version"`
	Scheme   string `json:"scheme"`
	Shards   int32  `json:"shards"`
	Manifest string `json:"manifest"`
	// EnclaveBytes is zero for a manifest that this release cannot serve.
	EnclaveBytes int64 `json:"enclave_bytes"`
	// OPRFKeyFile is empty unless this is a version of a set, whose key belongs to that set.
	OPRFKeyFile string `json:"oprf_key_file"`
}

// Listing is nil for a subject that the log does not list.
func (s *Snapshot) Listing(subject string) *Listing {
	if i := slices.IndexFunc(s.Listings, func(l Listing) bool { return l.Subject == subject }); i >= 0 {
		return &s.Listings[i]
	}
	return nil
}

// Enrolment is the entry for the node of this name that expires last, or nil. A certificate's hash
// that is not empty narrows the search to that TPM.
func (s *Snapshot) Enrolment(name, ekCertificateSHA256 string) *Listing {
	var latest *Listing
	for i, listing := range s.Listings {
		matches := strings.HasPrefix(listing.Subject, "node/") && listing.Body.Name == name &&
			(ekCertificateSHA256 == "" || listing.Body.EKCertificateSHA256 == ekCertificateSHA256)
		if matches && (latest == nil || listing.Body.ExpiresAt > latest.Body.ExpiresAt) {
			latest = &s.Listings[i]
		}
	}
	return latest
}

// The two engines for lookups. One server answers both.
const (
	SealPIR   = "sealpir"
	Stateless = "stateless"
)

func (v Version) kind() string {
	if v.Scheme == Stateless {
		return SealPIR
	}
	return v.Scheme
}

// VersionsOf lists a dataset's live versions that are asked as its newest is, newest first.
func (s *Snapshot) VersionsOf(name string) []Version {
	var versions []Version
	for _, version := range s.Versions {
		if version.Name == name && (versions == nil || version.kind() == versions[0].kind()) {
			versions = append(versions, version)
		}
	}
	return versions
}

// IsLive is false for nil too.
func (l *Listing) IsLive() bool { return l != nil && l.State == Live }
