package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/metrics"
	"sync"

	"github.com/transparency-dev/tessera/api"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

// replayer replays the entries that the log pushes, and signs a state only if it gets the same one.
//
// It takes only entries that quoth-log would, since readers are known to agree on those. A log that
// holds any other entry gets no state signature from there on, and its clients replay it.
type replayer struct {
	key          keys.Private
	logKey, root keys.Public
	// maxLiveBytes bounds the heap, so that a large state cannot stop the witness from cosigning.
	maxLiveBytes uint64
	snapshot     string

	// mutex lets one request at a time read its body. Cosigning never takes it.
	mutex     sync.Mutex
	replay    *state.Replay
	savedSize uint64
}

func (r *replayer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	push, err := state.OpenPush(request.Header.Get(state.PushHeader), r.logKey)
	if err == nil && push.Witness != r.key.Label() {
		err = errors.New("it is meant for another witness")
	}
	if err != nil {
		http.Error(w, fmt.Sprintf("the header %s is refused: %s", state.PushHeader, err), http.StatusForbidden)
		return
	}
	if push.Bytes > state.MaxPushBytes {
		http.Error(w, fmt.Sprintf("the body is over %d bytes", state.MaxPushBytes), http.StatusRequestEntityTooLarge)
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if push.From != r.replay.Size() {
		http.Error(w, fmt.Sprint(r.replay.Size()), http.StatusConflict)
		return
	}
	entries, err := readEntries(request.Body, push)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch line, err := r.follow(entries, push.Head); {
	case err != nil:
		slog.Warn("refused to sign the log's state", "size", push.Head.Size, "cause", err)
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	case line == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		_, _ = w.Write(line)
	}
	if r.isSaveDue() {
		go r.save()
	}
}

func readEntries(from io.Reader, push state.Push) ([][]byte, error) {
	body, err := io.ReadAll(io.LimitReader(from, int64(push.Bytes)))
	if err != nil || sha256.Sum256(body) != push.BodyHash {
		return nil, errors.New("the body is not the one that the log signed")
	}
	var bundle api.EntryBundle
	if bundle.UnmarshalText(body) != nil || push.From+uint64(len(bundle.Entries)) > push.Head.Size {
		return nil, errors.New("the body is not a run of whole entries under the checkpoint")
	}
	return bundle.Entries, nil
}

// follow returns the state signature, or nil if the head has more entries.
func (r *replayer) follow(entries [][]byte, claimed state.Head) ([]byte, error) {
	if claimed.Size > uint64(rules.DefaultLimits.Log.Entries) {
		return nil, errors.New("the log has more entries than clients replay")
	}
	if len(entries) > 0 && liveBytes() > r.maxLiveBytes {
		return nil, errors.New("the log's state needs more memory than the witness's --memory-mib allows")
	}
	for _, entry := range entries {
		change, err := r.replay.Registry.Check(entry)
		if err != nil {
			return nil, fmt.Errorf("entry %d does not replay under the witness's root key: %w", r.replay.Size(), err)
		}
		r.replay.Apply(entry, change)
	}
	if r.replay.Size() < claimed.Size {
		return nil, nil
	}
	own := r.replay.Commit(state.NoFiles{})
	if own.TreeRoot != claimed.TreeRoot {
		// Any of the entries may be the false one, so the log must send them all again.
		return nil, errors.Join(errors.New("the entries do not hash to the checkpoint's root"), r.forget())
	}
	if own.StateRoot != claimed.StateRoot {
		return nil, errors.New("the entries replay to another state than the log claims")
	}
	return own.Sign(r.logKey.Name(), r.key), nil
}

// liveBytes is what the last garbage collection kept.
func liveBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
