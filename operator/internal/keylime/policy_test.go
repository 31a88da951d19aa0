package keylime

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"
)

func TestAPolicyAllowsEachBootOverThePCRsThatAllPin(t *testing.T) {
	policy := NewPolicy([]map[int]string{{0: "aa", 4: "cc", 7: "dd", 10: "ee"}, {0: "aa", 4: "bb", 10: "ee"}})
	if text := policy.json(); text != `{"0":["aa"],"4":["bb","cc"],"mask":"0x11"}` {
		t.Fatal(text)
	}
	other := NewPolicy([]map[int]string{{0: "aa", 4: "bb"}})
	if policy.Metadata(nil) == other.Metadata(nil) || policy.Metadata(nil) == policy.Metadata([]byte("key")) {
		t.Fatal("the verifier would keep an old policy or key")
	}
}

func TestARegistrationMustBeOfTheEnrolledTPMAndARestrictedKey(t *testing.T) {
	modulus := bytes.Repeat([]byte{7}, 256)
	key := func(modulus []byte, attributes tpm2.TPMAObject) []byte {
		public := tpm2.RSAEKTemplate
		public.ObjectAttributes, public.Unique = attributes, tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: modulus})
		return tpm2.Marshal(tpm2.New2B(public))
	}
	sound := tpm2.TPMAObject{Restricted: true, SignEncrypt: true, FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true}
	unrestricted, exportable := sound, sound
	unrestricted.Restricted, exportable.FixedTPM = false, false
	ours, others := key(modulus, sound), key(make([]byte, 256), sound)

	if err := (Registration{ours, others}).Check(modulus); err != nil {
		t.Fatal(err)
	}
	for _, bad := range []struct {
		Registration
		cause string
	}{
		{Registration{others, others}, "not that of the enrolled TPM"},
		{Registration{append(bytes.Clone(others), modulus...), others}, "bytes left over"},
		{Registration{nil, others}, "malformed"},
		{Registration{ours, key(modulus, unrestricted)}, "unrestricted"},
		{Registration{ours, key(modulus, exportable)}, "could leave the TPM"},
	} {
		if err := bad.Check(modulus); err == nil || !strings.Contains(err.Error(), bad.cause) {
			t.Errorf("expected %q, got %v", bad.cause, err)
		}
	}
}
