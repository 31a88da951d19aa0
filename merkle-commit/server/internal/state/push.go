package state

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

const (
	// PushPath is where a witness takes entries, beside /add-checkpoint.
	PushPath = "add-entries"
	// PushHeader holds a signed [Push].
	PushHeader = "Quoth-Push"
	// MaxPushBytes bounds the body of one request.
	MaxPushBytes = 1 << 20

	pushText = "quoth/v1/push\n%s\n%d\n%d\n%x\n%d\n%x\n%x\n"
)

// Push describes a request whose body is some of a log's entries, as in a bundle. The log signs it, so
// that nobody else can make a witness read a body, or lead its replay astray.
type Push struct {
	// Witness is the label of the key of the witness that is asked.
	Witness string
	// From is the index of the body's first entry.
	From     uint64
	Bytes    int
	BodyHash Hash
	// Head is what the witness is asked to sign, once it has all the entries.
	Head Head
}

// SignPush returns the value of [PushHeader].
func SignPush(logKey keys.Private, witness keys.Public, from uint64, body []byte, head Head) (string, error) {
	text := fmt.Sprintf(pushText, witness.Label(), from, len(body), sha256.Sum256(body), head.Size, head.TreeRoot, head.StateRoot)
	signed, err := note.Sign(&note.Note{Text: text}, logKey)
	return encode(signed), err
}

// OpenPush checks and reads the value of [PushHeader].
func OpenPush(header string, logKey keys.Public) (push Push, err error) {
	signed, err := base64.StdEncoding.DecodeString(header)
	if err != nil {
		return push, errors.New("it is not base64")
	}
	opened, err := note.Open(signed, note.VerifierList(logKey))
	if err != nil {
		return push, errors.New("the log has not signed it")
	}
	var body, tree, state []byte
	_, err = fmt.Sscanf(opened.Text, pushText, &push.Witness, &push.From, &push.Bytes, &body, &push.Head.Size, &tree, &state)
	if err != nil || len(body) != sha256.Size || len(tree) != sha256.Size || len(state) != sha256.Size {
		return push, errors.New("it is malformed")
	}
	push.BodyHash, push.Head.TreeRoot, push.Head.StateRoot = Hash(body), Hash(tree), Hash(state)
	return push, nil
}
