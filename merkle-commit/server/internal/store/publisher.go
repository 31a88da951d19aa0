package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

// MinRefresh is the shortest time between two rounds of cosigning.
const MinRefresh = 100 * time.Millisecond

// publisher turns stored entries into checkpoints. Tessera would do that itself, but has no way to add
// state signatures to a checkpoint before it is shown.
type publisher struct {
	log       *Log
	witnesses *witness.Policy
	replayers *witness.Replayers
	files     *stateFiles
	cosign    func(ctx context.Context, size uint64, root []byte) ([]byte, error)

	// cosigned is the checkpoint of head, without state signatures. It is nil until a quorum first answers.
	head     state.Head
	cosigned []byte
}

func newPublisher(ctx context.Context, log *Log, witnesses *witness.Policy) (*publisher, error) {
	stateFiles, err := openStateFiles(log.folder)
	if err != nil {
		return nil, err
	}
	log.ledger.commit(stateFiles)
	options := tessera.NewAppendOptions().WithCheckpointSigner(log.folder.Key).WithWitnesses(witnesses.Group, nil)
	return &publisher{
		log:       log,
		witnesses: witnesses,
		replayers: witnesses.StartReplayers(ctx, log.folder.Key, log.entriesToPush),
		files:     stateFiles,
		cosign:    options.CheckpointPublisher(prunedReader{log.reader, log}, witnesses.Client),
	}, nil
}

// run publishes whenever the log grows, and at least once every refresh, until the context is cancelled.
func (p *publisher) run(ctx context.Context, refresh time.Duration) {
	for due := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-p.replayers.Answered:
			// A signature that came late joins the checkpoint that is being served.
			if p.cosigned != nil && p.publish() != nil {
				due.Reset(0)
			}
			continue
		case <-p.log.grown:
			if p.log.Size() == p.head.Size {
				continue
			}
		case <-due.C:
		}
		pause := time.After(MinRefresh)
		if err := p.advance(ctx); err == nil {
			due.Reset(refresh)
		} else if ctx.Err() == nil {
			slog.Warn("cannot publish a checkpoint", "cause", err)
			due.Reset(0)
		}
		<-pause
	}
}

func (p *publisher) advance(ctx context.Context) error {
	head := p.log.ledger.commit(p.files)
	cosigned, err := p.cosign(ctx, head.Size, head.TreeRoot[:])
	if err != nil {
		return err
	}
	// Witnesses get only cosigned entries, so that they never replay a fork that they then refuse.
	p.head, p.cosigned = head, cosigned
	p.replayers.Ask(ctx, head)
	return p.publish()
}

// publish shows the cosigned checkpoint, with the state signatures that there are so far.
func (p *publisher) publish() error {
	folder, last := p.log.folder, p.log.Checkpoint()
	next := &Checkpoint{p.cosigned, p.head.Size, p.witnesses.WitnessedAt(p.cosigned), 0, make(chan struct{})}
	if lines := p.replayers.Signatures(p.head); p.files.areWritten() && len(lines) > 0 {
		next.Signed = slices.Concat(p.cosigned, p.head.Sign(folder.Key.Name(), folder.Key), slices.Concat(lines...))
		next.StateWitnesses = len(lines)
	}
	if !bytes.Equal(next.Signed, last.Signed) {
		if err := files.WriteDurably(folder.path(layout.CheckpointPath), next.Signed); err != nil {
			return err
		}
	}
	p.log.published.Store(next)
	close(last.replaced)
	p.files.sweep(p.head, time.Now())
	p.log.prune(last.Size)
	return nil
}

// prunedReader gives Tessera the tiles for its consistency proofs, even those that appends have replaced since.
type prunedReader struct {
	tessera.LogReader
	log *Log
}

func (r prunedReader) ReadTile(_ context.Context, level, index uint64, partial uint8) ([]byte, error) {
	return r.log.readTile(Tile{false, level, index, partial})
}

func (l *Log) readTile(tile Tile) ([]byte, error) {
	file, err := l.OpenTile(tile)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Close())
}
