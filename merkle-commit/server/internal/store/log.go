// Package store keeps a Quoth log in a folder, with Tessera's POSIX driver.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

// These are the reasons for which a valid entry may not be acknowledged.
var (
	ErrUnwitnessed = errors.New("no witnessed checkpoint covers the log's entries yet")
	ErrStorage     = errors.New("the log cannot write to its folder")
)

// Log is an open log. It is safe for concurrent use.
type Log struct {
	folder    Folder
	appender  *tessera.Appender
	reader    tessera.LogReader
	ledger    *ledger
	stored    atomic.Uint64
	published atomic.Pointer[Checkpoint]
	// grown wakes the publisher.
	grown chan struct{}

	// turn is a lock: it is full while somebody appends. Entries are written one at a time. If a batch
	// failed and the next one succeeded, clients would see a gap in some subject's history.
	turn chan struct{}

	stop       context.CancelFunc
	publishing sync.WaitGroup
	serverLock *os.File
}

// Open checks the whole folder and starts to publish checkpoints, at least once every refresh.
// A folder with no log in it gets an empty one.
func Open(folder Folder, witnesses *witness.Policy, refresh time.Duration) (*Log, error) {
	if folder.holdsLog() && !files.Exists(folder.path(stateFolder)) {
		return nil, fmt.Errorf("%s: %w", folder.Dir, ErrFolderLog)
	}
	claimed, serverLock, err := folder.claim(nil)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &Log{folder: folder, ledger: claimed, grown: make(chan struct{}, 1), turn: make(chan struct{}, 1), stop: stop, serverLock: serverLock}
	l.stored.Store(claimed.size())
	l.published.Store(folder.lastCheckpoint(witnesses))
	if err := l.startTessera(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	publisher, err := newPublisher(ctx, l, witnesses)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.prune(0)
	l.publishing.Go(func() { publisher.run(ctx, refresh) })
	return l, nil
}

// startTessera has Tessera store entries, and leave checkpoints to the publisher.
func (l *Log) startTessera(ctx context.Context) error {
	driver, err := posix.New(ctx, posix.Config{Path: l.folder.Dir})
	if err != nil {
		return err
	}
	options := tessera.NewAppendOptions().
		WithCheckpointSigner(noSigner{l.folder.Key}).
		WithBatching(1, time.Millisecond).
		WithCheckpointInterval(math.MaxInt64).
		WithCheckpointRepublishInterval(0)
	// Tessera's shutdown only waits for a checkpoint, as every caller of Add has done already.
	l.appender, _, l.reader, err = tessera.NewAppender(ctx, driver, options)
	return err
}

// noSigner stops the one checkpoint that Tessera writes whatever its interval is: that of a folder with none.
type noSigner struct{ note.Signer }

func (noSigner) Sign([]byte) ([]byte, error) {
	return nil, errors.New("the first checkpoint is still waiting for the witnesses")
}

// Add returns the entry's index once it is on disk and under a witnessed checkpoint. An entry that
// is there already keeps its index, so after any error it is safe to add the same bytes again.
func (l *Log) Add(ctx context.Context, entry []byte) (uint64, error) {
	index, err := l.sequence(ctx, entry)
	switch {
	case err == nil:
		return index, l.AwaitWitnessed(ctx, index+1)
	case errors.Is(err, rules.ErrOutOfSequence):
		// The sender can draft again only once it can see the entry that took its place.
		if err := l.AwaitWitnessed(ctx, l.Size()); err != nil {
			return 0, err
		}
	}
	return 0, err
}

func (l *Log) sequence(ctx context.Context, entry []byte) (uint64, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return 0, ErrStorage
	}
	if err := l.catchUp(ctx); err != nil {
		return 0, storageFailed(err)
	}
	if index, present := l.ledger.indexOf[sha256.Sum256(entry)]; present {
		return index, nil
	}
	change, err := l.ledger.state.Registry.Admit(entry, time.Now())
	if err != nil {
		return 0, err
	}
	assigned, err := l.appender.Add(ctx, tessera.NewEntry(entry))()
	if err != nil {
		return 0, storageFailed(err)
	}
	if assigned.Index != l.ledger.size() {
		return 0, storageFailed(errors.New("another process appends to the folder"))
	}
	l.ledger.record(entry, change)
	l.announce()
	l.prune(assigned.Index)
	slog.Info("stored an entry", "index", assigned.Index, "subject", change.Subject())
	return assigned.Index, nil
}

// catchUp applies any entry whose write reported a failure, yet persisted.
func (l *Log) catchUp(ctx context.Context) error {
	size, err := l.reader.IntegratedSize(ctx)
	if err != nil || size == l.ledger.size() {
		return err
	}
	if size < l.ledger.size() {
		return fmt.Errorf("the folder went back from %d entries to %d", l.ledger.size(), size)
	}
	entries, err := readEntries(l.folder.Dir, l.ledger.size(), size)
	if err == nil {
		err = l.ledger.replay(entries)
	}
	l.announce()
	return err
}

// announce makes the ledger's size known, and has the publisher cover it.
func (l *Log) announce() {
	l.stored.Store(l.ledger.size())
	select {
	case l.grown <- struct{}{}:
	default:
	}
}

// The cause names local paths, so the operator gets it and the sender does not.
func storageFailed(cause error) error {
	slog.Error("cannot store an entry", "cause", cause)
	return ErrStorage
}

// Size is the number of entries on disk, published or not.
func (l *Log) Size() uint64 { return l.stored.Load() }

// Close stops publishing and unlocks the folder. Stored entries are published at the next start.
func (l *Log) Close() error {
	l.stop()
	l.publishing.Wait()
	return l.serverLock.Close()
}
