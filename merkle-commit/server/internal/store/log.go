// Package store keeps a Quoth log in a folder, with Tessera's POSIX driver.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

// MinRefresh is the shortest time between checkpoints that Tessera allows.
const MinRefresh = 100 * time.Millisecond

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
	published *watcher
	stored    atomic.Uint64

	// turn is a lock: it holds the ledger while nobody appends. Entries are written one at a time. If a batch
	// failed and the next one succeeded, clients would see a gap in some subject's history.
	turn chan *ledger

	stop       context.CancelFunc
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
	l := &Log{folder: folder, turn: make(chan *ledger, 1), stop: stop, serverLock: serverLock}
	l.stored.Store(claimed.size)
	l.turn <- claimed
	if err := l.startTessera(ctx, witnesses, refresh); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.published = watch(ctx, folder, witnesses)
	l.prune(0)
	return l, nil
}

func (l *Log) startTessera(ctx context.Context, witnesses *witness.Policy, refresh time.Duration) error {
	if err := l.folder.markCheckpointOld(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	driver, err := posix.New(ctx, posix.Config{Path: l.folder.Dir, HTTPClient: witnesses.Client})
	if err != nil {
		return err
	}
	options := tessera.NewAppendOptions().
		WithCheckpointSigner(l.folder.Key).
		WithWitnesses(witnesses.Group, nil).
		WithBatching(1, time.Millisecond).
		WithCheckpointInterval(MinRefresh).
		WithCheckpointRepublishInterval(refresh)
	// Tessera's shutdown only waits for a checkpoint, as every caller of Add has done already.
	l.appender, _, l.reader, err = tessera.NewAppender(ctx, driver, options)
	return err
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
	var ledger *ledger
	select {
	case ledger = <-l.turn:
		defer func() { l.turn <- ledger }()
	case <-ctx.Done():
		return 0, ErrStorage
	}
	if err := l.catchUp(ctx, ledger); err != nil {
		return 0, storageFailed(err)
	}
	if index, present := ledger.indexOf[sha256.Sum256(entry)]; present {
		return index, nil
	}
	change, err := ledger.registry.Admit(entry, time.Now())
	if err != nil {
		return 0, err
	}
	assigned, err := l.appender.Add(ctx, tessera.NewEntry(entry))()
	if err != nil {
		return 0, storageFailed(err)
	}
	if assigned.Index != ledger.size {
		return 0, storageFailed(errors.New("another process appends to the folder"))
	}
	ledger.record(entry, change)
	l.stored.Store(ledger.size)
	l.prune(assigned.Index)
	slog.Info("stored an entry", "index", assigned.Index, "subject", change.Subject())
	return assigned.Index, nil
}

// catchUp applies any entry whose write reported a failure, yet persisted.
func (l *Log) catchUp(ctx context.Context, ledger *ledger) error {
	size, err := l.reader.IntegratedSize(ctx)
	if err != nil || size == ledger.size {
		return err
	}
	if size < ledger.size {
		return fmt.Errorf("the folder went back from %d entries to %d", ledger.size, size)
	}
	entries, err := readEntries(l.folder.Dir, ledger.size, size)
	if err == nil {
		err = ledger.replay(entries)
	}
	l.stored.Store(ledger.size)
	return err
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
	return l.serverLock.Close()
}
