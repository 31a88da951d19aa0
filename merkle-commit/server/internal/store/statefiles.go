package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

const (
	stateFilesFolder = "tile/state"
	// A reader may hold an earlier checkpoint, so a replaced file stays for this many states and this long.
	keptStates = 8
	keptFor    = time.Minute
)

// stateFiles keeps the state's files in the log's folder. They are not synced, since every start
// computes them from the entries and mends any that differ.
type stateFiles struct {
	dir string
	// unwritten has the files that could not be written yet.
	unwritten map[state.Hash][]byte
	// replaced has the files on disk that are not in the latest state.
	replaced map[state.Hash]*replacement
	// pending is shared by the files that no published state has replaced yet.
	pending *replacement

	published state.Head
	states    int
}

// replacement says since when, and since which published state, some files are no longer needed.
type replacement struct {
	at    time.Time
	state int
}

// openStateFiles takes every file that is there for replaced, until a commit puts it again.
func openStateFiles(folder Folder) (*stateFiles, error) {
	f := &stateFiles{
		dir:       folder.path(stateFilesFolder),
		unwritten: map[state.Hash][]byte{},
		replaced:  map[state.Hash]*replacement{},
		pending:   &replacement{},
	}
	if err := files.MakeFolder(f.dir); err != nil {
		return nil, err
	}
	found, err := os.ReadDir(f.dir)
	for _, file := range found {
		if name, isName := ParseStateName(file.Name()); isName {
			f.Drop(name)
		}
	}
	return f, err
}

// ParseStateName reads the name of one of the state's files, which is its hash in lowercase hex.
func ParseStateName(text string) (name state.Hash, isName bool) {
	decoded, _ := hex.DecodeString(text)
	copy(name[:], decoded)
	return name, hex.EncodeToString(name[:]) == text
}

// OpenStateFile opens a file of the present state, or of a recent one.
func (l *Log) OpenStateFile(name state.Hash) (*os.File, error) {
	return os.Open(statePath(l.folder.path(stateFilesFolder), name))
}

func statePath(dir string, name state.Hash) string {
	return filepath.Join(dir, hex.EncodeToString(name[:]))
}

func (f *stateFiles) Put(name state.Hash, content []byte) {
	delete(f.replaced, name)
	if f.write(name, content) != nil {
		f.unwritten[name] = content
	}
}

func (f *stateFiles) Drop(name state.Hash) {
	delete(f.unwritten, name)
	f.replaced[name] = f.pending
}

func (f *stateFiles) write(name state.Hash, content []byte) error {
	path, temporary := statePath(f.dir, name), filepath.Join(f.dir, ".tmp")
	if found, err := os.ReadFile(path); err == nil && bytes.Equal(found, content) {
		return nil
	}
	if err := os.WriteFile(temporary, content, 0o666); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// areWritten tries the unwritten files again, and reports whether the whole state is on disk.
func (f *stateFiles) areWritten() bool {
	for name, content := range f.unwritten {
		if err := f.write(name, content); err != nil {
			slog.Error("cannot write the log's state, so clients replay the log", "cause", err)
			return false
		}
		delete(f.unwritten, name)
	}
	return true
}

// sweep notes that a head is published, and deletes the files that no recent state has.
func (f *stateFiles) sweep(published state.Head, now time.Time) {
	if published != f.published {
		f.published, f.states = published, f.states+1
		*f.pending = replacement{now, f.states}
		f.pending = &replacement{}
	}
	for name, since := range f.replaced {
		if since == f.pending || f.states-since.state+1 < keptStates || now.Sub(since.at) < keptFor {
			continue
		}
		if err := os.Remove(statePath(f.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Error("cannot delete a file of an earlier state", "cause", err)
			return
		}
		delete(f.replaced, name)
	}
}
