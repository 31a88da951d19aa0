package keylime

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-tpm/tpm2"
)

// Keylime reserves PCR 10 for IMA. systemd extends PCR 11 as a shutdown begins, which would fail every
// node that reboots. Clients check both all the same.
var unwatchedPCRs = []int{10, 11}

// Policy lists the values that each PCR may have.
type Policy map[int][]string

// NewPolicy allows any of the boots, over the PCRs that all of them pin. Keylime judges each PCR alone,
// so it also passes a mixture of two boots. Clients do not.
func NewPolicy(boots []map[int]string) Policy {
	policy, pinned := Policy{}, map[int]int{}
	for _, boot := range boots {
		for index, value := range boot {
			policy[index] = append(policy[index], value)
			pinned[index]++
		}
	}
	for index, values := range policy {
		slices.Sort(values)
		policy[index] = slices.Compact(values)
		if pinned[index] < len(boots) || slices.Contains(unwatchedPCRs, index) {
			delete(policy, index)
		}
	}
	return policy
}

// Hash identifies a policy.
func (p Policy) Hash() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(p.json()))) }

// Metadata changes with the policy and the key, so it shows whether the verifier has the right ones.
func (p Policy) Metadata(key []byte) string {
	return fmt.Sprintf(`{"policy":%q,"key":"%x"}`, p.Hash(), sha256.Sum256(key))
}

// HasPolicy reports whether the verifier checks the agent against the policy with this hash.
func (a Agent) HasPolicy(policy string) bool {
	return policy != "" && strings.Contains(a.Metadata, policy)
}

func (p Policy) json() string {
	fields, mask := map[string]any{}, 0
	for index, values := range p {
		fields[strconv.Itoa(index)], mask = values, mask|1<<index
	}
	fields["mask"] = fmt.Sprintf("%#x", mask)
	text, _ := json.Marshal(fields)
	return string(text)
}

// Check makes two checks that Keylime's push mode leaves out: the endorsement key must be the enrolled
// TPM's, and the attestation key must sign only what the TPM itself produced.
func (r Registration) Check(ekModulus []byte) error {
	endorsement, err := parsePublic(r.EK)
	if err != nil {
		return fmt.Errorf("its endorsement key is malformed: %w", err)
	}
	if modulus, err := endorsement.Unique.RSA(); err != nil || !bytes.Equal(modulus.Buffer, ekModulus) {
		return errors.New("its endorsement key is not that of the enrolled TPM")
	}
	key, err := parsePublic(r.AK)
	if err != nil {
		return fmt.Errorf("its attestation key is malformed: %w", err)
	}
	if is := key.ObjectAttributes; !is.Restricted || !is.SignEncrypt || !is.FixedTPM || !is.FixedParent || !is.SensitiveDataOrigin {
		return errors.New("its attestation key is unrestricted, or could leave the TPM")
	}
	return nil
}

func parsePublic(sized []byte) (*tpm2.TPMTPublic, error) {
	public, err := tpm2.Unmarshal[tpm2.TPM2BPublic](sized)
	if err != nil {
		return nil, err
	}
	// Two parsers could disagree about which bytes count.
	if !bytes.Equal(tpm2.Marshal(public), sized) {
		return nil, errors.New("it has bytes left over")
	}
	return public.Contents()
}
