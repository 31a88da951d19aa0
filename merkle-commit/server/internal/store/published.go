package store

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

// The checkpoint file is polled, since Tessera does not say when it has published one.
const pollPeriod = 25 * time.Millisecond

// Checkpoint is what the log shows its readers.
type Checkpoint struct {
	// Signed is the whole note, and empty until a new log has been witnessed.
	Signed []byte
	Size   uint64
	// WitnessedAt is the time since which a quorum has cosigned, and zero if none has.
	WitnessedAt time.Time

	replaced chan struct{}
}

// Checkpoint returns the latest published checkpoint.
func (l *Log) Checkpoint() *Checkpoint { return l.published.latest.Load() }

// AwaitWitnessed waits for a witnessed checkpoint of at least this size.
func (l *Log) AwaitWitnessed(ctx context.Context, size uint64) error {
	for {
		checkpoint := l.Checkpoint()
		if checkpoint.Size >= size && !checkpoint.WitnessedAt.IsZero() {
			return nil
		}
		select {
		case <-checkpoint.replaced:
		case <-ctx.Done():
			return ErrUnwitnessed
		}
	}
}

// watcher follows the checkpoint file.
type watcher struct {
	folder    Folder
	witnesses *witness.Policy
	latest    atomic.Pointer[Checkpoint]
}

func watch(ctx context.Context, folder Folder, witnesses *witness.Policy) *watcher {
	w := &watcher{folder: folder, witnesses: witnesses}
	w.latest.Store(&Checkpoint{replaced: make(chan struct{})})
	w.poll()
	go func() {
		for ticks := time.Tick(pollPeriod); ctx.Err() == nil; <-ticks {
			w.poll()
			w.undoClockStep()
		}
	}()
	return w
}

// After the clock is set back, Tessera would publish nothing until it had caught up with the file.
func (w *watcher) undoClockStep() {
	if file, err := os.Stat(w.folder.path(layout.CheckpointPath)); err == nil && time.Until(file.ModTime()) > time.Second {
		if err := w.folder.markCheckpointOld(); err != nil {
			slog.Error("the checkpoint's file is dated in the future", "cause", err)
		}
	}
}

// Tessera takes the file's age for the checkpoint's, which a copy or a clock step makes wrong.
func (f Folder) markCheckpointOld() error {
	return os.Chtimes(f.path(layout.CheckpointPath), time.Time{}, time.Unix(0, 0))
}

// poll keeps the last good checkpoint if the file is bad. Tessera logs the fault, and the checkpoint goes stale.
func (w *watcher) poll() {
	last := w.latest.Load()
	signed, err := os.ReadFile(w.folder.path(layout.CheckpointPath))
	if err != nil || bytes.Equal(signed, last.Signed) {
		return
	}
	parsed, _, _, err := log.ParseCheckpoint(signed, w.folder.Key.Name(), w.folder.Key.Public)
	if err != nil {
		return
	}
	w.latest.Store(&Checkpoint{signed, parsed.Size, w.witnesses.WitnessedAt(signed), make(chan struct{})})
	close(last.replaced)
}
