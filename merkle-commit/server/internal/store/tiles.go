package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

// hashTiles yields the path and the content of every tile of hashes.
func hashTiles(tree *state.Tree) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for level := 0; tree.Row(level*layout.TileHeight) != nil; level++ {
			row := tree.Row(level * layout.TileHeight)
			length := uint64(len(row) / sha256.Size)
			for tile := range layout.Range(0, length, length) {
				hashes := row[tile.Index*layout.TileWidth*sha256.Size:][:tile.N*sha256.Size]
				if !yield(layout.TilePath(uint64(level), tile.Index, tile.Partial), hashes) {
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

// entriesToPush is a [witness.Entries]. It returns a part of one bundle.
func (l *Log) entriesToPush(from, size uint64) (part []byte, count uint64, err error) {
	content, err := l.readTile(Tile{IsBundle: true, Index: from / layout.TileWidth}.at(size))
	if err != nil {
		return nil, 0, err
	}
	var bundle api.EntryBundle
	if bundle.UnmarshalText(content) != nil || uint64(len(bundle.Entries)) <= from%layout.TileWidth {
		return nil, 0, fmt.Errorf("%w: the bundle with entry %d is cut short", ErrDamaged, from)
	}
	for _, entry := range bundle.Entries[from%layout.TileWidth:] {
		if len(part)+rules.LengthBytes+len(entry) > state.MaxPushBytes {
			break
		}
		part, count = state.AppendSized(part, entry), count+1
	}
	return part, count, nil
}

// checkHashTiles compares the tiles with a tree that is known to be right, and writes any that are missing.
func checkHashTiles(dir string, tree *state.Tree) error {
	for name, expected := range hashTiles(tree) {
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
