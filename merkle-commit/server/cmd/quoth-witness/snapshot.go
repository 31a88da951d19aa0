package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

const (
	// The snapshot only saves time: the log sends again whatever it lacks.
	snapshotFile = "replay/snapshot"
	// A snapshot is due after this many entries, and after this share of them, since its cost grows with the log.
	minUnsaved   = 1024
	unsavedShare = 64
)

// start reads the snapshot in the background, so that cosigning need not wait. A witness that has
// forgotten its last checkpoint may now be shown another history, so it forgets its replay too.
func (r *replayer) start(hasCosigned bool) {
	r.mutex.Lock()
	go func() {
		defer r.mutex.Unlock()
		if hasCosigned {
			err := r.load()
			if err == nil {
				slog.Info("resumed the replay", "entries", r.savedSize)
				return
			} else if !errors.Is(err, fs.ErrNotExist) {
				slog.Warn("the snapshot is of no use, so the log will be replayed afresh", "file", r.snapshot, "cause", err)
			}
		}
		if err := r.forget(); err != nil {
			slog.Error("cannot delete the snapshot", "cause", err)
		}
	}()
}

func (r *replayer) load() error {
	file, err := os.Open(r.snapshot)
	if err != nil {
		return err
	}
	defer file.Close()
	about, err := file.Stat()
	if err != nil {
		return err
	}
	r.replay = r.empty()
	err = r.replay.Load(file, about.Size())
	r.savedSize = r.replay.Size()
	return err
}

func (r *replayer) forget() error {
	r.replay, r.savedSize = r.empty(), 0
	if err := os.Remove(r.snapshot); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r *replayer) empty() *state.Replay {
	return state.NewReplay(r.logKey.Name(), r.root, rules.DefaultLimits)
}

func (r *replayer) isSaveDue() bool {
	return r.replay.Size()-r.savedSize >= max(minUnsaved, r.replay.Size()/unsavedShare)
}

func (r *replayer) save() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.savedSize == r.replay.Size() {
		return
	}
	// After a failure too, the next try waits until a snapshot is due again.
	r.savedSize = r.replay.Size()
	if err := files.StreamDurably(r.snapshot, r.replay.Save); err != nil {
		slog.Error("cannot save the snapshot, so the next start will be slower", "cause", err)
	}
}
