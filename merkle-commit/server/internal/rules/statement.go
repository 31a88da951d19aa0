package rules

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
)

// statement is the body of an entry.
type statement interface {
	// fits says why clients would not understand the statement as the next in this history.
	fits(subject, history) error
}

func parseStatement(kind, body string) (statement, error) {
	switch kind {
	case "grant":
		return parseGrant(body)
	case "manifest":
		return parseManifest(body)
	case "retirement":
		return decodeExactly[retirement](body)
	case "audit":
		return decodeExactly[audit](body)
	case "release":
		return decodeExactly[release](body)
	case "platform":
		return decodeExactly[platform](body)
	case "node":
		return decodeExactly[node](body)
	case "revocation":
		return decodeExactly[revocation](body)
	case "reset":
		return decodeExactly[reset](body)
	}
	return nil, fmt.Errorf("the type %.40q is unknown", kind)
}

const (
	manifestFormat    = 1
	partitionedFormat = 2
	maxPartitions     = 1 << 16
	maxManifestBytes  = 60 << 10
	maxShards         = 512
	maxShardBytes     = 16 << 30
)

type manifest struct {
	Format         uint32          `json:"format"`
	Name           name            `json:"name"`
	Version        uint64          `json:"version"`
	PublishedAt    uint64          `json:"published_at"`
	OverlapSeconds uint64          `json:"overlap_seconds"`
	Scheme         name            `json:"scheme"`
	Parameters     json.RawMessage `json:"parameters"`
	Records        json.RawMessage `json:"records"`
	SourceSHA256   *digest         `json:"source_sha256"`
	RowBytes       uint32          `json:"row_bytes"`
	Shards         list[struct {
		Rows uint64 `json:"rows"`
		Root digest `json:"root"`
	}] `json:"shards"`
	Partitions *struct {
		Count   uint32  `json:"count"`
		Root    digest  `json:"root"`
		Records *uint64 `json:"records"`
	} `json:"partitions,omitempty"`

	hash manifestHash
}

// manifestHash is the SHA-256 of a manifest's JSON.
type manifestHash [sha256.Size]byte

func parseManifest(body string) (manifest, error) {
	if len(body) > maxManifestBytes {
		return manifest{}, errors.New("the manifest is over 60 KiB")
	}
	parsed, err := decodeExactly[manifest](body)
	parsed.hash = sha256.Sum256([]byte(body))
	return parsed, err
}

func (m manifest) fits(about subject, past history) error {
	switch {
	case m.Format != manifestFormat && m.Format != partitionedFormat:
		return fmt.Errorf("the manifest's format %d is unknown", m.Format)
	case (m.Partitions != nil) != (m.Format == partitionedFormat):
		return errors.New("a manifest has partitions if and only if its format is 2")
	case m.Partitions != nil && !isPartitionCount(m.Partitions.Count):
		return errors.New("the number of partitions is not a power of two from 2 to 65,536")
	case about != subject{"dataset", string(m.Name)}:
		return errors.New("the manifest is of another dataset")
	// A version may skip numbers, but only as many as entries came before it.
	case m.Version > past.Length+1:
		return m.cannotFollow(past)
	case len(m.Shards) == 0 || len(m.Shards) > maxShards:
		return errors.New("the number of shards is out of range")
	}
	for _, shard := range m.Shards {
		if high, size := bits.Mul64(shard.Rows, uint64(m.RowBytes)); high != 0 || size == 0 || size > maxShardBytes {
			return errors.New("a shard's size is out of range")
		}
	}
	return nil
}

func (m manifest) cannotFollow(past history) error {
	return fmt.Errorf("version %d cannot follow version %d", m.Version, past.LastVersion)
}

func isPartitionCount(count uint32) bool {
	return bits.OnesCount32(count) == 1 && count >= 2 && count <= maxPartitions
}

type audit struct {
	AuditedAt uint64 `json:"audited_at"`
}

func (audit) fits(about subject, _ history) error { return requireClass(about, "audit") }

type release struct {
	Scheme name `json:"scheme"`
	Keyed  bool `json:"keyed,omitempty"`
}

func (release) fits(about subject, _ history) error { return requireClass(about, "enclave") }

type platform struct {
	Level level            `json:"level"`
	PCRs  map[uint8]digest `json:"sha256_pcrs"`
}

func (p platform) fits(about subject, _ history) error {
	if p.PCRs == nil {
		return errors.New("the PCRs are null")
	}
	return requireClass(about, "platform")
}

type node struct {
	Name           name       `json:"name"`
	AttestationKey hexBytes   `json:"attestation_key"`
	Certificate    digest     `json:"ek_certificate_sha256"`
	Platforms      list[name] `json:"platforms"`
	ExpiresAt      uint64     `json:"expires_at"`
	Cloud          name       `json:"cloud,omitempty"`
}

func (node) fits(about subject, _ history) error { return requireClass(about, "node") }

type revocation struct {
	Reason string `json:"reason"`
}

func (revocation) fits(subject, history) error { return nil }

type reset revocation

func (reset) fits(subject, history) error { return nil }

func requireClass(about subject, class string) error {
	if about.class != class {
		return fmt.Errorf("its subject must start with %s/", class)
	}
	return nil
}

// These string types are checked as they are decoded.
type (
	name     string
	digest   string
	hexBytes string
)

func (n *name) UnmarshalText(text []byte) error     { return match(n, text, namePattern, "a name") }
func (d *digest) UnmarshalText(text []byte) error   { return match(d, text, digestPattern, "a hash") }
func (h *hexBytes) UnmarshalText(text []byte) error { return match(h, text, hexPattern, "hex") }
