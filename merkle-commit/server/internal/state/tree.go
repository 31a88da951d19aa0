package state

import (
	"crypto/sha256"
	"slices"

	"github.com/transparency-dev/merkle/rfc6962"
)

const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight
)

// Tree is the RFC 6962 tree over a log's entries. The zero value is that of an empty log.
type Tree struct {
	// rows has, for each height, the hashes of the complete subtrees, end to end.
	rows [][]byte
}

// Append adds an entry.
func (t *Tree) Append(entry []byte) { t.appendHash(rfc6962.DefaultHasher.HashLeaf(entry)) }

func (t *Tree) appendHash(hash []byte) {
	for height := 0; ; height++ {
		if height == len(t.rows) {
			t.rows = append(t.rows, nil)
		}
		t.rows[height] = append(t.rows[height], hash...)
		width := t.width(height)
		if width%2 == 1 {
			return
		}
		hash = rfc6962.DefaultHasher.HashChildren(t.at(height, width-2), hash)
	}
}

// Size is the number of entries.
func (t *Tree) Size() uint64 { return t.width(0) }

// Root is the hash that a checkpoint gives.
func (t *Tree) Root() Hash {
	var root []byte
	for height := range t.rows {
		if width := t.width(height); width%2 == 1 && root == nil {
			root = t.at(height, width-1)
		} else if width%2 == 1 {
			root = rfc6962.DefaultHasher.HashChildren(t.at(height, width-1), root)
		}
	}
	if root == nil {
		root = rfc6962.DefaultHasher.EmptyRoot()
	}
	return Hash(root)
}

// Row returns the hashes at one height, end to end. It is empty above the highest complete subtree.
func (t *Tree) Row(height int) []byte {
	if height >= len(t.rows) {
		return nil
	}
	return slices.Clip(t.rows[height])
}

// pathInFullTiles is as much of an entry's inclusion path as lies in full tiles, from the leaf up.
func (t *Tree) pathInFullTiles(index uint64) (path [][]byte) {
	for top := tileHeight; index>>top < t.width(top); top += tileHeight {
		for height := top - tileHeight; height < top; height++ {
			path = append(path, t.at(height, index>>height^1))
		}
	}
	return path
}

func (t *Tree) width(height int) uint64 { return uint64(len(t.Row(height)) / sha256.Size) }

func (t *Tree) at(height int, index uint64) []byte {
	return t.rows[height][index*sha256.Size:][:sha256.Size]
}
