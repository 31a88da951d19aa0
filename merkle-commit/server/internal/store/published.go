package store

import (
	"context"
	"os"
	"time"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

// Checkpoint is what the log shows its readers.
type Checkpoint struct {
	// Signed is the whole note, and empty until a new log has been witnessed.
	Signed []byte
	Size   uint64
	// WitnessedAt is the time since which a quorum has cosigned, and zero if none has.
	WitnessedAt time.Time
	// StateWitnesses is how many witnesses have signed its state since the server started.
	StateWitnesses int

	replaced chan struct{}
}

// Checkpoint returns the latest published checkpoint.
func (l *Log) Checkpoint() *Checkpoint { return l.published.Load() }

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

// lastCheckpoint returns the one that was published before this start, or an empty one.
func (f Folder) lastCheckpoint(witnesses *witness.Policy) *Checkpoint {
	last := &Checkpoint{replaced: make(chan struct{})}
	signed, _ := os.ReadFile(f.path(layout.CheckpointPath))
	if parsed, _, _, err := log.ParseCheckpoint(signed, f.Key.Name(), f.Key.Public); err == nil {
		last.Signed, last.Size, last.WitnessedAt = signed, parsed.Size, witnesses.WitnessedAt(signed)
	}
	return last
}
