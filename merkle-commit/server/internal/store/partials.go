package store

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
)

// Each append writes the last bundle afresh, under a new name, so a bundle's partial forms take 128
// times its size. Tessera deletes them only some time after the full one is published, so the log
// does so as it goes. Whoever reads the folder itself may hold a slightly older checkpoint, so this
// many of the widest stay.
const keptPartials = 8

// Tile names a bundle of entries, or a tile of hashes.
type Tile struct {
	IsBundle     bool
	Level, Index uint64
	// Partial is its width, or 0 if it is full.
	Partial uint8
}

// Path is where the tile lies in a log's folder.
func (t Tile) Path() string {
	if t.IsBundle {
		return layout.EntriesPath(t.Index, t.Partial)
	}
	return layout.TilePath(t.Level, t.Index, t.Partial)
}

// Within says whether a log of this size has all that the tile holds.
func (t Tile) Within(size uint64) bool {
	length := size >> (t.Level * layout.TileHeight)
	full, rest := length/layout.TileWidth, length%layout.TileWidth
	return t.Index < full || t.Index == full && t.Partial != 0 && uint64(t.Partial) <= rest
}

// at is the same tile, as wide as it is in a log of this size.
func (t Tile) at(size uint64) Tile {
	t.Partial = layout.PartialTileSize(t.Level, t.Index, size)
	return t
}

// OpenTile opens a tile that lies within the checkpoint. A partial one that has been deleted is
// read from the start of the one that replaced it.
func (l *Log) OpenTile(tile Tile) (io.ReadSeekCloser, error) {
	file, err := os.Open(l.folder.path(tile.Path()))
	if !errors.Is(err, fs.ErrNotExist) || tile.Partial == 0 {
		return file, err
	}
	// An append may replace the wider one too, in between.
	for tried := uint64(0); errors.Is(err, fs.ErrNotExist) && tried != l.Size(); {
		tried = l.Size()
		file, err = os.Open(l.folder.path(tile.at(tried).Path()))
	}
	if err != nil {
		return nil, err
	}
	length, err := tile.lengthIn(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return struct {
		io.ReadSeeker
		io.Closer
	}{io.NewSectionReader(file, 0, length), file}, nil
}

// lengthIn is how many bytes at the start of a wider tile make up this partial one.
func (t Tile) lengthIn(wider io.ReaderAt) (int64, error) {
	if !t.IsBundle {
		return int64(t.Partial) * int64(rfc6962.DefaultHasher.Size()), nil
	}
	var end int64
	for range t.Partial {
		var length [rules.LengthBytes]byte
		if _, err := wider.ReadAt(length[:], end); err != nil {
			return 0, err
		}
		end += rules.LengthBytes + int64(binary.BigEndian.Uint16(length[:]))
	}
	return end, nil
}

// prune deletes the partial tiles that the entries from this index on have replaced.
// A failure is only logged, since the entries are stored already.
func (l *Log) prune(from uint64) {
	// In this order, a size that is published in between is still among the two.
	size, committed := l.ledger.sizes()
	needed := []uint64{committed, l.Checkpoint().Size}
	for level := uint64(0); size>>(level*layout.TileHeight) > 0; level++ {
		first, length := from>>(level*layout.TileHeight), size>>(level*layout.TileHeight)
		for span := range layout.Range(first, length-first, length) {
			err := l.folder.prune(Tile{false, level, span.Index, span.Partial}, needed)
			if level == 0 {
				err = errors.Join(err, l.folder.prune(Tile{true, level, span.Index, span.Partial}, needed))
			}
			if err != nil {
				slog.Error("cannot delete a partial tile", "cause", err)
			}
		}
	}
}

// prune deletes narrower forms of a stored tile, but none that a checkpoint of one of these sizes needs.
func (f Folder) prune(latest Tile, sizes []uint64) error {
	full := Tile{latest.IsBundle, latest.Level, latest.Index, 0}
	found, err := os.ReadDir(f.path(full.Path() + ".p"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var widths []uint8
	for _, file := range found {
		if width, err := strconv.ParseUint(file.Name(), 10, 8); err == nil && width > 0 && (latest == full || uint8(width) <= latest.Partial) {
			widths = append(widths, uint8(width))
		}
	}
	slices.Sort(widths)
	// Readers that miss a partial tile ask for the full one, so a full one needs none of them.
	if latest != full {
		widths = widths[:max(len(widths)-keptPartials, 0)]
	}
	for _, width := range widths {
		partial := Tile{latest.IsBundle, latest.Level, latest.Index, width}
		if slices.ContainsFunc(sizes, func(size uint64) bool { return partial.Within(size) && partial.at(size) == partial }) {
			continue
		}
		if err := os.Remove(f.path(partial.Path())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
