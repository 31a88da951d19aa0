package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api/layout"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

const (
	// The folder writer's lock, and its last checkpoint, which no witness may have seen yet.
	writerLockFile = ".lock"
	headFile       = ".head"
	// This marker replaces the writer's head file, and makes every release of the folder writer refuse the folder.
	headOfServer = "quoth/v1/kept-by-log-server\n"

	serverLockFile = ".server.lock"

	// Tessera's own files. It refuses to start if it expects another version of them.
	stateFolder   = ".state"
	versionFile   = ".state/version"
	stateVersion  = "1"
	treeStateFile = ".state/treeState"
)

// These are the reasons for which a folder cannot be opened.
var (
	ErrDamaged   = errors.New("the log is damaged")
	ErrInUse     = errors.New("another quoth-log is using the folder")
	ErrFolderLog = errors.New("the folder holds a log that no server has kept; run `quoth-log adopt` on it first")
)

func damaged(path, problem string) error { return fmt.Errorf("%w: %s: %s", ErrDamaged, path, problem) }

// Folder names a log and where it lies.
type Folder struct {
	Dir string
	// Key signs checkpoints. Its name is the log's origin.
	Key keys.Private
	// Root grants the roles under which entries are accepted.
	Root keys.Public
}

// head is a tree's size and root hash, as one of the folder's files records them. Its JSON is Tessera's tree state.
type head struct {
	Size uint64 `json:"size"`
	Root []byte `json:"root"`
	file string
}

// Adopt checks a folder log and makes it the server's, after which the folder writer refuses it.
// witnessState, unless empty, is the local witness's file, which exposes a stale copy of the log.
// It returns the number of entries. Adopting twice does no harm.
func (f Folder) Adopt(witnessState string) (uint64, error) {
	if !f.holdsLog() {
		return 0, fmt.Errorf("%s holds no log", f.Dir)
	}
	var heads []head
	if witnessState != "" {
		text, err := os.ReadFile(witnessState)
		if err != nil {
			return 0, err
		}
		var seen log.Checkpoint
		if _, err := seen.Unmarshal(text); err != nil || seen.Origin != f.Key.Name() {
			return 0, fmt.Errorf("%s is not the state of this log's witness", witnessState)
		}
		heads = append(heads, head{seen.Size, seen.Hash, witnessState})
	}
	ledger, serverLock, err := f.claim(heads)
	if err != nil {
		return 0, err
	}
	return ledger.size(), serverLock.Close()
}

func (f Folder) holdsLog() bool {
	return files.Exists(f.path(layout.CheckpointPath)) || files.Exists(f.path(headFile)) || files.Exists(f.path("tile"))
}

// claim locks the folder, checks all of it, and leaves it as Tessera expects it.
// Tessera itself checks nothing, and takes a folder without a tree state for an empty log.
func (f Folder) claim(heads []head) (_ *ledger, _ *os.File, err error) {
	if err := files.MakeFolder(f.Dir); err != nil {
		return nil, nil, err
	}
	serverLock, err := files.Lock(f.path(serverLockFile), syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil, fmt.Errorf("%w %s", ErrInUse, f.Dir)
	} else if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			_ = serverLock.Close()
		}
	}()
	// This lock is released early, so that a folder writer is refused rather than left waiting.
	writerLock, err := files.Lock(f.path(writerLockFile), 0)
	if err != nil {
		return nil, nil, err
	}
	defer writerLock.Close()

	own, err := f.readHeads()
	if err != nil {
		return nil, nil, err
	}
	entries, err := f.verify(own, heads)
	if err != nil {
		return nil, nil, err
	}
	ledger := newLedger(f)
	if err := ledger.replay(entries); err != nil {
		return nil, nil, err
	}
	return ledger, serverLock, f.handOver(slices.MaxFunc(own, bySize))
}

// readHeads returns every head that the folder records. A crash can leave them at different sizes.
func (f Folder) readHeads() ([]head, error) {
	var heads []head
	for _, name := range []string{layout.CheckpointPath, headFile, treeStateFile} {
		found := head{file: f.path(name)}
		content, err := os.ReadFile(found.file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case name == headFile && string(content) == headOfServer:
			if !files.Exists(f.path(treeStateFile)) {
				return nil, damaged(f.path(treeStateFile), "this file is missing")
			}
			continue
		case name == treeStateFile:
			if json.Unmarshal(content, &found) != nil {
				return nil, damaged(found.file, "this is not a tree state")
			}
		default:
			checkpoint, _, _, err := log.ParseCheckpoint(content, f.Key.Name(), f.Key.Public)
			if err != nil {
				return nil, damaged(found.file, fmt.Sprintf(
					"this is not a checkpoint of %s signed by the key %s", f.Key.Name(), f.Key.Label()))
			}
			found.Size, found.Root = checkpoint.Size, checkpoint.Hash
		}
		heads = append(heads, found)
	}
	if len(heads) > 0 {
		return heads, nil
	}
	if files.Exists(f.path("tile")) {
		return nil, damaged(f.path(layout.CheckpointPath), "there are tiles, but the checkpoint is missing")
	}
	return []head{{Root: rfc6962.DefaultHasher.EmptyRoot()}}, nil
}

// verify returns the entries under the folder's largest head, once every head agrees with them.
func (f Folder) verify(own, others []head) ([][]byte, error) {
	entries, err := readEntries(f.Dir, 0, slices.MaxFunc(own, bySize).Size)
	if err != nil {
		return nil, err
	}
	heads := slices.Concat(own, others)
	slices.SortStableFunc(heads, bySize)
	var tree state.Tree
	for _, head := range heads {
		if head.Size > uint64(len(entries)) {
			return nil, damaged(head.file, fmt.Sprintf(
				"this has seen %d entries and the folder has %d, so the folder is a stale copy", head.Size, len(entries)))
		}
		for _, entry := range entries[tree.Size():head.Size] {
			tree.Append(entry)
		}
		if root := tree.Root(); bytes.Equal(root[:], head.Root) {
			continue
		}
		if path, found := alteredBundle(f.Dir, entries); found {
			return nil, damaged(path, "this entry bundle was altered")
		}
		return nil, damaged(head.file, "the entries do not hash to this root")
	}
	return entries, checkHashTiles(f.Dir, &tree)
}

// handOver replaces the folder writer's head last, once Tessera's tree state holds the same size and root.
func (f Folder) handOver(latest head) error {
	treeState, err := json.Marshal(latest)
	if err != nil {
		return err
	}
	if !files.Exists(f.path(versionFile)) {
		if err := files.WriteDurably(f.path(versionFile), []byte(stateVersion)); err != nil {
			return err
		}
	}
	if version, err := os.ReadFile(f.path(versionFile)); err != nil || string(version) != stateVersion {
		return damaged(f.path(versionFile), "this is unreadable, or from a later release")
	}
	if err := files.WriteDurably(f.path(treeStateFile), treeState); err != nil {
		return err
	}
	return files.WriteDurably(f.path(headFile), []byte(headOfServer))
}

func (f Folder) path(name string) string { return filepath.Join(f.Dir, name) }

func bySize(a, b head) int { return cmp.Compare(a.Size, b.Size) }
