package witness

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// Tessera would otherwise ask a failing witness ten times a second.
	retryPause = time.Second
	// Tessera reads an answer whole. A good one is a few signature lines.
	maxAnswerBytes = 16 << 10
)

// transport counts, paces and bounds the requests to witnesses.
type transport struct {
	endpoints map[string]*endpoint
	report    func(witness, code string)
}

type endpoint struct {
	name     string
	failedAt atomic.Pointer[time.Time]
	// One conflict tells the log the witness's size. A second in a row is a refusal.
	conflicted atomic.Bool
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	witness, known := t.endpoints[request.URL.String()]
	if !known {
		return nil, errors.New("a witness's redirect is not followed")
	}
	if failedAt := witness.failedAt.Load(); failedAt != nil {
		select {
		case <-time.After(retryPause - time.Since(*failedAt)):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if errors.Is(err, context.Canceled) {
		// Tessera cancelled the request, since the other witnesses made a quorum first.
		return nil, err
	} else if err != nil {
		witness.failedAt.Store(new(time.Now()))
		t.report(witness.name, "error")
		return nil, err
	}
	conflict := response.StatusCode == http.StatusConflict
	repeated := witness.conflicted.Swap(conflict)
	if response.StatusCode != http.StatusOK && (!conflict || repeated) {
		witness.failedAt.Store(new(time.Now()))
	}
	t.report(witness.name, strconv.Itoa(response.StatusCode))
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	return response, nil
}
