package quoth

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Status says what became of a key or an item.
type Status string

// Only Absent means that a key is not in the dataset.
const (
	Found  Status = "found"
	Absent Status = "absent"
	// Invalid means that the dataset's rule refuses the key.
	Invalid Status = "invalid"
	// Unresolved means that the request had no room for the key, so it may be present.
	Unresolved Status = "unresolved"
)

// Level says who cannot forge a receipt.
type Level string

// Dev stops nobody, Host all but root on the node, and Sealed root too.
const (
	Dev    Level = "dev"
	Host   Level = "host"
	Sealed Level = "sealed"
)

// Item is one key or item, and what became of it.
type Item struct {
	// Key is as it was given.
	Key    string `json:"key"`
	Status Status `json:"status"`
	// Value is empty unless the key was found, and in a set without labels.
	Value Value `json:"value"`
	// Raw takes the place of Value in a dataset of raw records.
	Raw []byte `json:"value_base64"`
	// Matched is the longest listed domain that covers the key, under [Parents].
	Matched string `json:"matched"`
	// Cause says why the key is invalid.
	Cause string `json:"cause"`
}

// Value has one of its fields set, by how the dataset was published.
type Value struct {
	// Text is a single column.
	Text string
	// Fields are several columns, by name.
	Fields map[string]string
	// List has every value of a repeated key.
	List []Value
}

// UnmarshalJSON reads a string, an object or an array.
func (v *Value) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{':
		return json.Unmarshal(text, &v.Fields)
	case '[':
		return json.Unmarshal(text, &v.List)
	default:
		return json.Unmarshal(text, &v.Text)
	}
}

// MarshalJSON writes what UnmarshalJSON reads.
func (v Value) MarshalJSON() ([]byte, error) {
	switch {
	case v.Fields != nil:
		return json.Marshal(v.Fields)
	case v.List != nil:
		return json.Marshal(v.List)
	default:
		return json.Marshal(v.Text)
	}
}

// Answer is the result of looking up one key.
type Answer struct {
	Item
	Proof Proof `json:"proof"`
	// Bundle is the evidence, if [Save] was given.
	Bundle []byte `json:"bundle"`
}

// Matches is the result of a lookup or an intersection.
type Matches struct {
	// Items has one for each key, in order.
	Items []Item `json:"items"`
	Proof Proof  `json:"proof"`
	// Bundle is the evidence, if [Save] was given.
	Bundle []byte `json:"bundle"`
}

// Values are a circuit's inputs or outputs, by name.
type Values map[string]Vector

// Vector is one input or output. A single number is a vector of length 1. A whole number or a
// decimal has at most 15 digits, so a float64 holds it.
type Vector []float64

// UnmarshalJSON reads a number or an array. Infinities and NaN come as strings.
func (v *Vector) UnmarshalJSON(text []byte) error {
	elements := []json.RawMessage{text}
	if text[0] == '[' {
		elements = nil
		if err := json.Unmarshal(text, &elements); err != nil {
			return err
		}
	}
	*v = make(Vector, len(elements))
	for i, element := range elements {
		number, err := strconv.ParseFloat(strings.Trim(string(element), `"`), 64)
		if err != nil {
			return errors.New("an output is not a number")
		}
		(*v)[i] = number
	}
	return nil
}

// Evaluated is the result of evaluating a circuit.
type Evaluated struct {
	// Outputs has one for each set of inputs, in order.
	Outputs []Values `json:"outputs"`
	Proof   Proof    `json:"proof"`
	// Bundle is the evidence, if [Save] was given. It holds no input and no output.
	Bundle []byte `json:"bundle"`
}

// VerifiedBundle is what a bundle proves.
type VerifiedBundle struct {
	// SavedAt is when the checks held. What was revoked later does not show.
	SavedAt time.Time
	// Items is empty unless Merkle paths prove them.
	Items []Item
	Proof Proof
}

// Proof is what the receipts proved.
type Proof struct {
	Dataset string `json:"dataset"`
	Version uint64 `json:"version"`
	// Manifest is the SHA-256 of that version's manifest, in hex.
	Manifest string `json:"manifest"`
	// Level is the lowest among the receipts.
	Level Level `json:"level"`
	// Proven says whether Merkle paths prove the answers, which then hold even against root on a node.
	Proven bool `json:"proven"`
	// RevealedBits is how much the server could learn about each key, from the partitions that were asked.
	RevealedBits uint32 `json:"revealed_bits"`
	// KeyShared is whether the secret key went to an enclave, as allow_keyed_enclaves lets it.
	KeyShared bool `json:"key_shared"`
	// LogSize is the number of log entries that the receipts were checked against.
	LogSize  uint64    `json:"log_size"`
	Receipts []Receipt `json:"receipts"`
}

// Receipt is a TPM's signature on one call to one shard.
type Receipt struct {
	Shard uint32 `json:"shard"`
	// Partition is nil unless the dataset has partitions.
	Partition *uint32 `json:"partition"`
	// Node is the one whose TPM signed, and Platform names its boot measurements.
	Node     string `json:"node"`
	Platform string `json:"platform"`
	Level    Level  `json:"level"`
	// Enclave is the SHA-256 of the program that answered, in hex.
	Enclave string `json:"enclave"`
	Bytes   []byte `json:"bytes"`
}

// Dataset describes the newest live version that meets the policy. Without one it has only a name and a refusal.
type Dataset struct {
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	// Kind is keyword, index, set, circuit or other.
	Kind string `json:"kind"`
	// Rule is the one for keys, such as "email/v1".
	Rule string `json:"rule"`
	// KeyParts is how many parts a key has. Several are written as one row of CSV.
	KeyParts int `json:"key_parts"`
	// Records is given for a dataset for lookups.
	Records    uint64 `json:"records"`
	Partitions uint32 `json:"partitions"`
	// RevealedBits is the [MaxRevealedBits] that it takes to ask the dataset.
	RevealedBits uint32 `json:"revealed_bits"`
	Refusal      string `json:"refusal"`
}
