package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

const pushTimeout = 30 * time.Second

// pusher sends the log's entries to one witness.
type pusher struct {
	to      member
	logKey  keys.Private
	entries Entries

	// size is how many entries the witness has. Until that is known, a push holds none.
	size        uint64
	isSizeKnown bool
	// One conflict tells the log the witness's size. A second in a row is a refusal.
	conflicted bool
}

// push makes one request. It returns no line and no error if the witness needs more entries.
func (p *pusher) push(ctx context.Context, head state.Head) (line []byte, err error) {
	from, count, body := head.Size, uint64(0), []byte(nil)
	if p.isSizeKnown && p.size < head.Size {
		from = p.size
		if body, count, err = p.entries(from, head.Size); err != nil {
			return nil, err
		}
	}
	status, answer, err := p.send(ctx, from, body, head)
	conflictedBefore := p.conflicted
	p.isSizeKnown, p.conflicted = false, status == http.StatusConflict && !conflictedBefore
	switch {
	case err != nil:
		return nil, err
	case status == http.StatusOK && head.Verify(p.logKey.Name(), p.to.key, answer):
		p.size, p.isSizeKnown = head.Size, true
		return answer, nil
	case status == http.StatusOK:
		return nil, errors.New("its answer is not its signature of the state")
	case status == http.StatusAccepted && from+count < head.Size:
		p.size, p.isSizeKnown = from+count, true
		return nil, nil
	case p.conflicted:
		if p.size, err = strconv.ParseUint(string(bytes.TrimSpace(answer)), 10, 64); err != nil || p.size > head.Size {
			return nil, fmt.Errorf("it says that it has replayed %.20q entries, which this log does not have", bytes.TrimSpace(answer))
		}
		p.isSizeKnown = true
		return nil, nil
	case status == http.StatusNotFound:
		return nil, errors.New("it only cosigns; quoth-witness signs the state if it is given --root-key")
	}
	return nil, fmt.Errorf("it answered %d %.300q", status, bytes.TrimSpace(answer))
}

func (p *pusher) send(ctx context.Context, from uint64, body []byte, head state.Head) (status int, answer []byte, err error) {
	signed, err := state.SignPush(p.logKey, p.to.key, from, body, head)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.to.prefix.JoinPath(state.PushPath).String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set(state.PushHeader, signed)
	// Unlike a client, a transport follows no redirect.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, answer, errors.Join(err, response.Body.Close())
}
