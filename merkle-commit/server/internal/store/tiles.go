package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
)

// tree is the Merkle tree over some entries, by the rows of hashes that tiles hold.
type tree struct {
	right *compact.Range
	rows  [][][]byte
}

func newTree() *tree {
	factory := compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	return &tree{right: factory.NewEmptyRange(0)}
}

func (t *tree) append(entry []byte) error {
	return t.right.Append(leafHash(entry), func(node compact.NodeID, hash []byte) {
		if node.Level%layout.TileHeight != 0 {
			return
		}
		level := node.Level / layout.TileHeight
		if level == uint(len(t.rows)) {
			t.rows = append(t.rows, nil)
		}
		t.rows[level] = append(t.rows[level], hash)
	})
}

func (t *tree) hasRoot(root []byte) bool {
	if t.right.End() == 0 {
		return bytes.Equal(root, rfc6962.DefaultHasher.EmptyRoot())
	}
	own, err := t.right.GetRootHash(nil)
	return err == nil && bytes.Equal(root, own)
}

// tiles yields the path and the content of every tile of hashes.
func (t *tree) tiles() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for level, row := range t.rows {
			length := uint64(len(row))
			for tile := range layout.Range(0, length, length) {
				hashes := row[tile.Index*layout.TileWidth:][:tile.N]
				if !yield(layout.TilePath(uint64(level), tile.Index, tile.Partial), slices.Concat(hashes...)) {
					return
				}
			}
		}
	}
}

func leafHash(entry []byte) []byte { return rfc6962.DefaultHasher.HashLeaf(entry) }

// readEntries returns the entries from position `from` on, in a log of this size.
func readEntries(dir string, from, size uint64) ([][]byte, error) {
	var entries [][]byte
	for tile := range layout.Range(from, size-from, size) {
		path := filepath.Join(dir, layout.EntriesPath(tile.Index, tile.Partial))
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, damaged(path, "this entry bundle is missing")
		} else if err != nil {
			return nil, err
		}
		var bundle api.EntryBundle
		if bundle.UnmarshalText(content) != nil || uint(len(bundle.Entries)) != tile.First+tile.N {
			return nil, damaged(path, fmt.Sprintf("this entry bundle does not hold %d whole entries", tile.First+tile.N))
		}
		entries = append(entries, bundle.Entries[tile.First:]...)
	}
	return entries, nil
}

// checkHashTiles compares the tiles with a tree that is known to be right, and writes any that are missing.
func checkHashTiles(dir string, tree *tree) error {
	for name, expected := range tree.tiles() {
		path := filepath.Join(dir, name)
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = files.WriteDurably(path, expected)
		} else if err == nil && !bytes.Equal(content, expected) {
			err = damaged(path, "this tile does not match the entries; delete it to have it rebuilt")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alteredBundle is the path of the first bundle that disagrees with its tile of hashes, if any does.
func alteredBundle(dir string, entries [][]byte) (string, bool) {
	size := uint64(len(entries))
	for tile := range layout.Range(0, size, size) {
		var hashes []byte
		for _, entry := range entries[tile.Index*layout.TileWidth:][:tile.N] {
			hashes = append(hashes, leafHash(entry)...)
		}
		stored, err := os.ReadFile(filepath.Join(dir, layout.TilePath(0, tile.Index, tile.Partial)))
		if err == nil && !bytes.Equal(stored, hashes) {
			return filepath.Join(dir, layout.EntriesPath(tile.Index, tile.Partial)), true
		}
	}
	return "", false
}
