package tpm

import (
	"encoding/binary"
	"errors"

	"github.com/google/go-tpm/tpm2"
)

// A TPM saves its clock at least this often, in milliseconds, which is about 70 minutes.
const longestSaveInterval = 1 << 22

// saveClock makes the clock safe again after a power cut, since Keylime fails any quote whose clock is not.
//
// The TPM cannot know how far its clock had run past the saved value. Once the clock has passed the next time to save it,
// no value can repeat, so moving it forward has the effect of waiting. The library has no TPM2_ClockSet.
func (t *TPM) saveClock(now uint64) error {
	command := struct {
		Tag         tpm2.TPMST
		Size        uint32
		Code        tpm2.TPMCC
		Hierarchy   tpm2.TPMHandle
		SessionSize uint32
		Session     tpm2.TPMHandle
		// The session has no nonce, no attributes and an empty password.
		_       [5]byte
		NewTime uint64
	}{Tag: tpm2.TPMSTSessions, Code: tpm2.TPMCCClockSet, Hierarchy: tpm2.TPMRHOwner, SessionSize: 9, Session: tpm2.TPMRSPW, NewTime: now + longestSaveInterval}
	command.Size = uint32(binary.Size(command))
	bytes, _ := binary.Append(nil, binary.BigEndian, command)
	response, err := t.chip.Send(bytes)
	if err != nil {
		return err
	}
	var header struct {
		_    [6]byte
		Code tpm2.TPMRC
	}
	if _, err := binary.Decode(response, binary.BigEndian, &header); err != nil || header.Code != tpm2.TPMRCSuccess {
		return errors.Join(err, header.Code)
	}
	return nil
}
