package witness

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

// No request for it leaves the process.
const ownURL = "http://own.invalid"

// Own is a witness inside the log's process. It can only repeat the log's word, so it checks nothing.
// What it adds is the time, by which clients tell a fresh checkpoint from an old one.
type Own struct {
	key    keys.Public
	signer note.Signer
}

// NewOwn takes a witness's private key.
func NewOwn(key keys.Private) (*Own, error) {
	// The library wants the seed under a note key's type.
	seed := base64.StdEncoding.EncodeToString(append([]byte{byte(keys.Note)}, key.Secret().Seed()...))
	signer, err := cosignature.NewSignerForCosignatureV1("PRIVATE+KEY+" + key.Label() + "+" + seed)
	return &Own{key.Public, signer}, err
}

// String is KEY=URL, for [NewPolicy].
func (o *Own) String() string { return o.key.String() + "=" + ownURL }

// Host answers the policy's requests for this witness.
func (p *Policy) Host(own *Own) {
	p.Client.Transport.(*transport).endpoints[ownURL+"/add-checkpoint"].via = own
}

// RoundTrip answers add-checkpoint, whose body is a proof, a blank line, and the signed checkpoint.
func (o *Own) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	blank := []byte("\n\n")
	_, signed, _ := bytes.Cut(body, blank)
	text, _, _ := bytes.Cut(signed, blank)
	cosigned, err := note.Sign(&note.Note{Text: string(text) + "\n"}, o.signer)
	if err != nil {
		return nil, fmt.Errorf("cannot cosign the checkpoint: %w", err)
	}
	_, line, _ := bytes.Cut(cosigned, blank)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(line)), Request: request}, nil
}
