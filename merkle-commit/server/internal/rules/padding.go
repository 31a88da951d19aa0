package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// Any double can be written in fewer bytes than this.
	maxNumberBytes = 32
	// Some builds of Rust's serde_json give a meaning to keys that start like this.
	reservedText = "$serde_json::private::"

	maxReasonBytes = 1000
	// A TPM has at most this many PCRs.
	maxPCRs      = 24
	maxPlatforms = 32
	// The TPMT_PUBLIC of a 4096-bit RSA key takes about 600.
	maxAttestationKeyBytes = 1024
	// The longest TPM name is a two-byte algorithm number and a SHA-512 hash.
	maxTPMNameBytes = 66
)

// Only quotes, backslashes and control characters need an escape, and five of those have a short one.
var neededEscape = regexp.MustCompile(`\\(?:["\\bfnrt]|u00(?:0[0-7bBeEfF]|1[[:xdigit:]]))`)

// checkPadding requires the shortest encoding, and bounds each field that could be of any length.
func checkPadding(entry entry, statement statement) error {
	if entry.number != strconv.FormatUint(entry.sequence, 10) {
		return errors.New("its sequence number has leading zeros")
	}
	if err := checkSpelling(entry.body); err != nil {
		return err
	}
	switch statement := statement.(type) {
	case revocation:
		return checkReason(statement.Reason)
	case reset:
		return checkReason(statement.Reason)
	case platform:
		if len(statement.PCRs) > maxPCRs {
			return errors.New("it has over 24 PCRs")
		}
	case node:
		if len(statement.Platforms) > maxPlatforms {
			return errors.New("it lists over 32 platforms")
		}
		if len(statement.AttestationKey)/2 > maxAttestationKeyBytes || len(entry.subject.id)/2 > maxTPMNameBytes {
			return errors.New("its attestation key or that key's name is longer than a TPM's")
		}
	}
	return nil
}

func checkReason(reason string) error {
	if len(reason) > maxReasonBytes {
		return errors.New("its reason is over 1,000 bytes")
	}
	return nil
}

func checkSpelling(body string) error {
	var compact bytes.Buffer
	switch {
	case json.Compact(&compact, []byte(body)) != nil || compact.Len() != len(body):
		return errors.New("its JSON has spaces outside strings")
	case strings.Contains(neededEscape.ReplaceAllString(body, ""), `\`):
		return errors.New("its JSON has an escape that it does not need")
	case strings.Contains(body, reservedText):
		return fmt.Errorf("its JSON holds the reserved text %s", reservedText)
	}
	decoder := json.NewDecoder(&compact)
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if number, _ := token.(json.Number); len(number) > maxNumberBytes {
			return errors.New("its JSON has a number of over 32 characters")
		}
	}
	return nil
}
