// Package tpm does what Keylime asks of a TPM, with a key of its own.
//
// It never touches the key that signs receipts. Keylime chooses the nonces here, so this key is never enrolled.
package tpm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
	"github.com/google/go-tpm/tpm2/transport/linuxtpm"
	"github.com/google/go-tpm/tpm2/transport/linuxudstpm"
)

const (
	// The attester looks for the key at this handle, and vouches for it to enrollers.
	keyHandle   = tpm2.TPMHandle(0x81018052)
	turnTimeout = 20 * time.Second
)

// Keylime's push mode takes RSA only.
var keyTemplate = tpm2.TPMTPublic{
	Type:    tpm2.TPMAlgRSA,
	NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{
		FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true, Restricted: true, SignEncrypt: true,
		// Otherwise power cuts count as failed guesses, and lock the key out.
		NoDA: true,
	},
	Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgRSA, &tpm2.TPMSRSAParms{
		Scheme: tpm2.TPMTRSAScheme{
			Scheme:  tpm2.TPMAlgRSASSA,
			Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgRSASSA, &tpm2.TPMSSigSchemeRSASSA{HashAlg: tpm2.TPMAlgSHA256}),
		},
		KeyBits: 2048,
	}),
	// This label makes the key differ from any other that is derived from the same seed.
	Unique: tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: []byte("quoth/v1/keylime-key")}),
}

// TPM is not safe for concurrent use. Between calls it holds no transient object, since swtpm has no resource manager.
type TPM struct {
	// AttestationKey is a TPM2B_PUBLIC.
	AttestationKey []byte

	chip transport.TPM
	key  tpm2.AuthHandle
}

// Open takes a device or swtpm's socket, and makes the key if it is not there.
func Open(path string) (*TPM, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	open := linuxtpm.Open
	if info.Mode()&fs.ModeSocket != 0 {
		open = linuxudstpm.Open
	}
	chip, err := open(path)
	if err != nil {
		return nil, err
	}
	t := &TPM{chip: retrying{chip}}
	if err := t.findKey(); err != nil {
		return nil, fmt.Errorf("cannot keep Keylime's key at handle %#x: %w", keyHandle, err)
	}
	return t, nil
}

// retrying sends a command again while swtpm is busy, since its socket queues only one caller.
type retrying struct{ transport.TPM }

func (p retrying) Send(command []byte) ([]byte, error) {
	for deadline := time.Now().Add(turnTimeout); ; time.Sleep(10 * time.Millisecond) {
		if response, err := p.TPM.Send(command); !errors.Is(err, syscall.EAGAIN) || time.Now().After(deadline) {
			return response, err
		}
	}
}

func (t *TPM) findKey() error {
	found, err := tpm2.ReadPublic{ObjectHandle: keyHandle}.Execute(t.chip)
	if errors.Is(err, tpm2.TPMRCHandle) {
		if err = t.makeKey(); err == nil {
			found, err = tpm2.ReadPublic{ObjectHandle: keyHandle}.Execute(t.chip)
		}
	}
	if err != nil {
		return err
	}
	if public, err := found.OutPublic.Contents(); err != nil || public.Type != keyTemplate.Type || public.ObjectAttributes != keyTemplate.ObjectAttributes {
		return errors.New("the handle already holds another key")
	}
	t.AttestationKey = tpm2.Marshal(found.OutPublic)
	t.key = tpm2.AuthHandle{Handle: keyHandle, Name: found.Name, Auth: tpm2.PasswordAuth(nil)}
	return nil
}

func (t *TPM) makeKey() error {
	key, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHEndorsement, InPublic: tpm2.New2B(keyTemplate)}.Execute(t.chip)
	if err != nil {
		return err
	}
	object := tpm2.NamedHandle{Handle: key.ObjectHandle, Name: key.Name}
	_, err = tpm2.EvictControl{Auth: tpm2.TPMRHOwner, ObjectHandle: object, PersistentHandle: keyHandle}.Execute(t.chip)
	_, flushErr := tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(t.chip)
	return errors.Join(err, flushErr)
}
