package tpm

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/google/go-tpm/tpm2"
)

const quoteAttempts = 5

// Signed is a TPMS_ATTEST and its TPMT_SIGNATURE.
type Signed struct{ Message, Signature []byte }

// Certify has the key vouch for itself, which proves that we hold it.
func (t *TPM) Certify(nonce []byte) (Signed, error) {
	certified, err := tpm2.Certify{ObjectHandle: t.key, SignHandle: t.key, QualifyingData: tpm2.TPM2BData{Buffer: nonce}}.Execute(t.chip)
	if err != nil {
		return Signed{}, err
	}
	return Signed{certified.CertifyInfo.Bytes(), tpm2.Marshal(certified.Signature)}, nil
}

// Quote returns the values of the PCRs too. Keylime would fail a node for values that do not match their quote,
// so they are read before and after.
func (t *TPM) Quote(nonce []byte, pcrs []uint) (Signed, [][]byte, error) {
	for range quoteAttempts {
		before, err := t.read(pcrs)
		if err != nil {
			return Signed{}, nil, err
		}
		quote, err := tpm2.Quote{SignHandle: t.key, QualifyingData: tpm2.TPM2BData{Buffer: nonce}, PCRSelect: selection(pcrs...)}.Execute(t.chip)
		if err != nil {
			return Signed{}, nil, err
		}
		attested, err := quote.Quoted.Contents()
		if err != nil {
			return Signed{}, nil, err
		}
		if !attested.ClockInfo.Safe {
			if err := t.saveClock(attested.ClockInfo.Clock); err != nil {
				return Signed{}, nil, fmt.Errorf("the TPM lost power, and its clock cannot be marked safe again: %w", err)
			}
			continue
		}
		if after, err := t.read(pcrs); err != nil || reflect.DeepEqual(before, after) {
			return Signed{quote.Quoted.Bytes(), tpm2.Marshal(quote.Signature)}, after, err
		}
	}
	return Signed{}, nil, errors.New("a PCR kept changing while it was being quoted, or the TPM's clock stayed unsafe")
}

// read asks for one PCR at a time, since a TPM may return fewer than it is asked for.
func (t *TPM) read(pcrs []uint) ([][]byte, error) {
	var values [][]byte
	for _, index := range pcrs {
		read, err := tpm2.PCRRead{PCRSelectionIn: selection(index)}.Execute(t.chip)
		if err != nil {
			return nil, err
		}
		if len(read.PCRValues.Digests) != 1 {
			return nil, fmt.Errorf("the TPM has no SHA-256 PCR %d", index)
		}
		values = append(values, read.PCRValues.Digests[0].Buffer)
	}
	return values, nil
}

func selection(pcrs ...uint) tpm2.TPMLPCRSelection {
	return tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{{Hash: tpm2.TPMAlgSHA256, PCRSelect: tpm2.PCClientCompatible.PCRs(pcrs...)}}}
}
