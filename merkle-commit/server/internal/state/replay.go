// Package state computes a log's state: the Merkle map by subject from which clients read by proof.
//
// docs/design/log.md specifies the format. merkle-commit/tests/parity checks that Rust gets the same root.
package state

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
)

// Hash is a SHA-256.
type Hash = [sha256.Size]byte

// Files is told of each file that joins the state or leaves it.
type Files interface {
	Put(name Hash, content []byte)
	Drop(name Hash)
}

// NoFiles is for those who need only the root.
type NoFiles struct{}

// Put does nothing.
func (NoFiles) Put(Hash, []byte) {}

// Drop does nothing.
func (NoFiles) Drop(Hash) {}

// Replay follows a log entry by entry. It is not safe for concurrent use.
type Replay struct {
	// Registry checks the next entry. Apply the result here, and not there.
	Registry *rules.Registry
	tree     Tree
	top      node
	// stale has the subjects whose leaves may have changed since the last commit, unless allStale is set.
	stale    map[string]bool
	allStale bool
	// inLastTile has the subjects that may list an entry of the tile that is not full yet.
	inLastTile map[string]bool
}

// NewReplay returns the state of an empty log.
func NewReplay(origin string, root keys.Public, limits rules.Limits) *Replay {
	return &Replay{Registry: rules.NewRegistry(origin, root, limits), stale: map[string]bool{}, inLastTile: map[string]bool{}}
}

// Size is the number of entries so far.
func (r *Replay) Size() uint64 { return r.tree.Size() }

// Apply takes the log's next entry, and the change that the registry's check of it gave.
func (r *Replay) Apply(signed []byte, change rules.Change) {
	r.tree.Append(signed)
	for _, subject := range r.Registry.Apply(change) {
		r.stale[subject], r.inLastTile[subject] = true, true
	}
	// An entry's path grows each time that a tile above it fills.
	if r.Size()%tileWidth == 0 {
		for subject := range r.inLastTile {
			r.stale[subject] = true
		}
		clear(r.inLastTile)
		r.allStale = r.allStale || r.Size()%(tileWidth*tileWidth) == 0
	}
}

// Commit brings the map up to date with the entries.
func (r *Replay) Commit(files Files) Head {
	if r.allStale {
		for subject := range r.Registry.Subjects() {
			r.update(subject, files)
		}
	} else {
		for subject := range r.stale {
			r.update(subject, files)
		}
	}
	r.stale, r.allStale = map[string]bool{}, false
	return Head{r.Size(), r.tree.Root(), r.top.rehash(files)}
}

func (r *Replay) update(subject string, files Files) {
	position, hasKind := positionOf(subject)
	if !hasKind {
		return
	}
	if standing, isListed := r.Registry.Standing(subject); isListed {
		r.top.leafAt(position, 0).write(r.leaf(subject, standing), files)
	} else {
		r.top.remove(position, 0, files)
	}
}

func (r *Replay) leaf(subject string, standing rules.Standing) []byte {
	leaf := AppendSized([]byte{leafTag}, []byte(subject))
	leaf = append(binary.BigEndian.AppendUint64(leaf, standing.Length), byte(standing.Status))
	leaf = append(binary.BigEndian.AppendUint64(leaf, standing.OlderUntil), byte(len(standing.Items)))
	for _, item := range standing.Items {
		path := r.tree.pathInFullTiles(item.Index)
		leaf = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(leaf, item.Index), item.RetiredAt)
		leaf = append(append(leaf, byte(len(path))), slices.Concat(path...)...)
		leaf = AppendSized(leaf, item.Signed)
	}
	return leaf
}

// AppendSized appends the content after its length, as a bundle holds an entry.
func AppendSized(to, content []byte) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(content))), content...)
}
