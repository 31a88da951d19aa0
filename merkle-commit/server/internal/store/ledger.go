package store

import (
	"crypto/sha256"
	"fmt"

	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
)

// ledger is what the server remembers of the entries on disk. It is rebuilt at every start.
type ledger struct {
	registry *rules.Registry
	indexOf  map[[sha256.Size]byte]uint64
	size     uint64
}

func newLedger(folder Folder) *ledger {
	return &ledger{
		registry: rules.NewRegistry(folder.Key.Name(), folder.Root, rules.DefaultLimits),
		indexOf:  map[[sha256.Size]byte]uint64{},
	}
}

// replay applies stored entries. It fails on one that breaks the rules, since the server could then no
// longer tell how clients read the log.
func (l *ledger) replay(entries [][]byte) error {
	for _, entry := range entries {
		change, err := l.registry.Check(entry)
		if err != nil {
			return fmt.Errorf("entry %d does not replay, so the root key is wrong or a later release wrote it: %w", l.size, err)
		}
		l.record(entry, change)
	}
	return nil
}

func (l *ledger) record(entry []byte, change rules.Change) {
	l.registry.Apply(change)
	l.indexOf[sha256.Sum256(entry)] = l.size
	l.size++
}
