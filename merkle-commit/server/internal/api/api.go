// Package api is the log's HTTP interface: C2SP tlog-tiles, submission, health and metrics.
package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/store"
)

// API serves one log.
type API struct {
	Log     *store.Log
	Metrics *Metrics
	// AddTimeout bounds the wait for the disk and the witnesses.
	AddTimeout time.Duration
	// MaxAge is how long after its cosignatures a checkpoint counts as ready.
	MaxAge time.Duration
}

// Handler routes every request.
func (a API) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /add", a.Metrics.instrument("add", a.add))
	mux.Handle("GET /checkpoint", a.Metrics.instrument("checkpoint", a.checkpoint))
	mux.Handle("GET /tile/{level}/{index...}", a.Metrics.instrument("tile", a.tile))
	mux.Handle("GET /tile/state/{name}", a.Metrics.instrument("state", a.stateFile))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, "ok") })
	mux.HandleFunc("GET /readyz", a.ready)
	mux.Handle("GET /metrics", a.Metrics.handler(a.Log))
	return mux
}

func (a API) add(w http.ResponseWriter, r *http.Request) {
	entry, err := io.ReadAll(http.MaxBytesReader(w, r.Body, rules.MaxEntryBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("the entry is over %d bytes", rules.MaxEntryBytes), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		unavailable(w, "the entry did not arrive whole")
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), a.AddTimeout)
	defer cancel()
	index, err := a.Log.Add(ctx, entry)
	switch {
	case err == nil:
		reply(w, index)
	case isAny(err, rules.ErrMalformed, rules.ErrOtherLog, rules.ErrUnlisted, rules.ErrRetiresLatest, rules.ErrPadded, rules.ErrRepeated, rules.ErrUnknownManifest):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case isAny(err, rules.ErrUnauthorised, rules.ErrGrantExpired, rules.ErrRevoked, rules.ErrDisabled, rules.ErrBudgetSpent, rules.ErrFull):
		http.Error(w, err.Error(), http.StatusForbidden)
	case errors.Is(err, rules.ErrOutOfSequence):
		http.Error(w, err.Error(), http.StatusConflict)
	case errors.Is(err, store.ErrUnwitnessed):
		w.Header().Set("Quoth-Stored", "true")
		unavailable(w, err.Error())
	default:
		unavailable(w, err.Error())
	}
}

// Ready returns nil if clients would accept the checkpoint, and otherwise the reason that they would not.
func (a API) Ready() error {
	witnessedAt := a.Log.Checkpoint().WitnessedAt
	if witnessedAt.IsZero() {
		return errors.New("a quorum of the witnesses has not cosigned the checkpoint")
	}
	if age := time.Since(witnessedAt); age > a.MaxAge {
		return fmt.Errorf("the checkpoint is stale: it was last witnessed %s ago", age.Round(time.Second))
	}
	return nil
}

func (a API) ready(w http.ResponseWriter, _ *http.Request) {
	if err := a.Ready(); err != nil {
		unavailable(w, err.Error())
		return
	}
	reply(w, "ok")
}

func reply(w http.ResponseWriter, line any) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, line)
}

func unavailable(w http.ResponseWriter, cause string) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, cause, http.StatusServiceUnavailable)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
