package store

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

// ledger is what the server remembers of the entries on disk. It is rebuilt at every start.
type ledger struct {
	indexOf map[[sha256.Size]byte]uint64
	// mutex keeps an entry from being recorded during a commit, which need not wait for its turn among the senders.
	mutex sync.Mutex
	state *state.Replay
	// committed is the size at the last commit, which may yet become a checkpoint.
	committed uint64
}

func newLedger(folder Folder) *ledger {
	return &ledger{
		indexOf: map[[sha256.Size]byte]uint64{},
		state:   state.NewReplay(folder.Key.Name(), folder.Root, rules.DefaultLimits),
	}
}

// replay applies stored entries. It fails on one that breaks the rules, since the server could then no
// longer tell how clients read the log. It empties the list as it goes, to free the entries' memory.
func (l *ledger) replay(entries [][]byte) error {
	for i, entry := range entries {
		entries[i] = nil
		change, err := l.state.Registry.Check(entry)
		if err != nil {
			return fmt.Errorf("entry %d does not replay, so the root key is wrong or a later release wrote it: %w", l.size(), err)
		}
		l.record(entry, change)
	}
	return nil
}

func (l *ledger) record(entry []byte, change rules.Change) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.indexOf[sha256.Sum256(entry)] = l.state.Size()
	l.state.Apply(entry, change)
}

func (l *ledger) commit(files state.Files) state.Head {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.committed = l.state.Size()
	return l.state.Commit(files)
}

// sizes returns the number of entries now, and at the last commit.
func (l *ledger) sizes() (stored, committed uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.state.Size(), l.committed
}

func (l *ledger) size() uint64 {
	stored, _ := l.sizes()
	return stored
}
