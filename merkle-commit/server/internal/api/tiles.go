package api

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/store"
)

// Paths are checked against this first, since Tessera's parser panics on some malformed ones.
var tileIndex = regexp.MustCompile(`^(x\d{3}/)*\d{3}(\.p/\d+)?$`)

func (a API) checkpoint(w http.ResponseWriter, _ *http.Request) {
	allowCORS(w)
	signed := a.Log.Checkpoint().Signed
	if signed == nil {
		unavailable(w, "the witnesses have not cosigned a first checkpoint yet")
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(signed)
}

func (a API) tile(w http.ResponseWriter, r *http.Request) {
	serveImmutable(w, r, func() (io.ReadSeekCloser, error) {
		if tile, published := parseTile(r.PathValue("level"), r.PathValue("index"), a.Log.Checkpoint().Size); published {
			return a.Log.OpenTile(tile)
		}
		return nil, fs.ErrNotExist
	})
}

func (a API) stateFile(w http.ResponseWriter, r *http.Request) {
	serveImmutable(w, r, func() (io.ReadSeekCloser, error) {
		if name, isName := store.ParseStateName(r.PathValue("name")); isName {
			return a.Log.OpenStateFile(name)
		}
		return nil, fs.ErrNotExist
	})
}

func serveImmutable(w http.ResponseWriter, r *http.Request, open func() (io.ReadSeekCloser, error)) {
	allowCORS(w)
	w.Header().Set("Cache-Control", "no-store")
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) {
		http.NotFound(w, r)
		return
	} else if err != nil {
		slog.Error("cannot read a tile", "cause", err)
		unavailable(w, "the log cannot read its folder")
		return
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeContent(w, r, "", time.Time{}, file)
}

// parseTile accepts only a tile that lies within a log of this size. What a crash left beyond the
// checkpoint may yet be overwritten, so it must never reach a cache.
func parseTile(row, position string, size uint64) (tile store.Tile, published bool) {
	if !tileIndex.MatchString(position) {
		return tile, false
	}
	var err error
	if tile.Index, tile.Partial, err = layout.ParseTileIndexPartial(position); err != nil {
		return tile, false
	}
	if tile.IsBundle = row == "entries"; !tile.IsBundle {
		if tile.Level, err = layout.ParseTileLevel(row); err != nil {
			return tile, false
		}
	}
	return tile, tile.Within(size)
}

// The log is public, and clients in browsers read it from other origins.
func allowCORS(w http.ResponseWriter) { w.Header().Set("Access-Control-Allow-Origin", "*") }
