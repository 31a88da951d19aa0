package witness

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

const (
	// A checkpoint waits at most this long for state signatures, and only for witnesses that were this quick last time.
	maxStateWait = time.Second
	// A witness that does not sign the state is asked ever less often, and in the end this often.
	maxStatePause = time.Minute
)

// Entries returns as many entries from this index on as suit one push, in a log of this size, and their number.
type Entries func(from, size uint64) (bundle []byte, count uint64, err error)

// Replayers keeps each witness supplied with the log's entries, and collects their state signatures.
// Its methods are for one caller.
type Replayers struct {
	// Answered gets a value when a witness has signed or failed.
	Answered chan struct{}
	quorum   int

	mutex   sync.Mutex
	head    state.Head
	askedAt time.Time
	all     []*replayer
}

type replayer struct {
	pusher pusher
	asked  chan struct{}

	// line is this witness's signature of the head `signed`.
	signed   state.Head
	line     []byte
	isPrompt bool
}

// StartReplayers works in the background until the context is cancelled.
func (p *Policy) StartReplayers(ctx context.Context, logKey keys.Private, entries Entries) *Replayers {
	r := &Replayers{Answered: make(chan struct{}, 1), quorum: p.Group.N}
	for _, witness := range p.witnesses {
		one := &replayer{pusher: pusher{to: witness, logKey: logKey, entries: entries}, asked: make(chan struct{}, 1), isPrompt: true}
		r.all = append(r.all, one)
		go r.supply(ctx, one)
	}
	return r
}

// Ask has the witnesses sign a head that a quorum has cosigned, and waits briefly for them.
func (r *Replayers) Ask(ctx context.Context, head state.Head) {
	r.mutex.Lock()
	r.head, r.askedAt = head, time.Now()
	r.mutex.Unlock()
	for _, one := range r.all {
		notify(one.asked)
	}
	ctx, cancel := context.WithTimeout(ctx, maxStateWait)
	defer cancel()
	for r.isWorthWaiting(ctx.Err() != nil) {
		select {
		case <-r.Answered:
		case <-ctx.Done():
		}
	}
}

// isWorthWaiting reports whether a prompt witness has yet to sign. Once the time is up, none such counts as prompt.
func (r *Replayers) isWorthWaiting(isTimeUp bool) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	signed, awaited := 0, false
	for _, one := range r.all {
		if one.signed == r.head {
			signed++
			continue
		}
		one.isPrompt = one.isPrompt && !isTimeUp
		awaited = awaited || one.isPrompt
	}
	return awaited && signed < r.quorum
}

// Signatures returns the lines with which witnesses have signed this head so far.
func (r *Replayers) Signatures(head state.Head) (lines [][]byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, one := range r.all {
		if one.signed == head {
			lines = append(lines, one.line)
		}
	}
	return lines
}

func (r *Replayers) supply(ctx context.Context, one *replayer) {
	pause, lastFault := retryPause, ""
	for {
		select {
		case <-one.asked:
		case <-ctx.Done():
			return
		}
		isSigned, err := r.pushOnce(ctx, one)
		if isSigned {
			pause, lastFault = retryPause, ""
			continue
		} else if err == nil {
			notify(one.asked)
			continue
		}
		if err.Error() != lastFault && ctx.Err() == nil {
			lastFault = err.Error()
			slog.Warn("a witness does not sign the log's state, so clients that need it replay the log", "witness", one.pusher.to.key.Name(), "cause", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		pause = min(2*pause, maxStatePause)
		notify(one.asked)
	}
}

// pushOnce makes one request towards the latest head, unless the witness has signed that.
func (r *Replayers) pushOnce(ctx context.Context, one *replayer) (isSigned bool, err error) {
	r.mutex.Lock()
	head, askedAt, isSigned := r.head, r.askedAt, one.signed == r.head
	r.mutex.Unlock()
	if isSigned {
		return true, nil
	}
	line, err := one.pusher.push(ctx, head)
	if line == nil && err == nil {
		return false, nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	one.isPrompt = err == nil && time.Since(askedAt) < maxStateWait
	if err == nil {
		one.signed, one.line = head, line
	}
	notify(r.Answered)
	return err == nil, err
}

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
