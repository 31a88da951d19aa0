package driver

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
)

var conflict = core.Event{Kind: "conflict"}

// Resolve gives the file that a path in the configuration means.
func Resolve(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

func onFiles(folder string, action core.Step) core.Event {
	event, err := tryOnFiles(folder, action)
	switch {
	case err == nil:
		return event
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return core.Event{Kind: "read-only", Cause: err.Error()}
	default:
		return core.Event{Kind: "failed", Cause: err.Error()}
	}
}

func tryOnFiles(folder string, action core.Step) (core.Event, error) {
	if action.Kind == "read-file" {
		return read(Resolve(folder, action.Path), func(file io.Reader) (core.Event, error) {
			content, err := io.ReadAll(io.LimitReader(file, action.Limit+1))
			return core.Event{Kind: "bytes", Bytes: content}, err
		})
	}
	folder, err := stateFolder(folder, action.Folder)
	if err != nil {
		return core.Event{}, err
	}
	if action.Kind == "load-state" {
		return load(filepath.Join(folder, action.Path), action.Known)
	}
	return save(filepath.Join(folder, action.Path), action.Known, action.Bytes)
}

func stateFolder(base string, chosen *string) (string, error) {
	if chosen != nil {
		return Resolve(base, *chosen), nil
	}
	if states := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(states) {
		return filepath.Join(states, "quoth"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("this user has no home folder: %w", fs.ErrPermission)
	}
	return filepath.Join(home, ".local", "state", "quoth"), nil
}

func read(path string, from func(io.Reader) (core.Event, error)) (core.Event, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return core.Event{Kind: "missing"}, nil
	} else if err != nil {
		return core.Event{}, err
	}
	defer file.Close()
	return from(file)
}

func load(path string, known []byte) (core.Event, error) {
	return read(path, func(file io.Reader) (core.Event, error) {
		start, err := io.ReadAll(io.LimitReader(file, int64(len(known))))
		if err != nil || len(known) > 0 && bytes.Equal(start, known) {
			return core.Event{Kind: "unchanged"}, err
		}
		content, err := io.ReadAll(io.MultiReader(bytes.NewReader(start), file))
		return core.Event{Kind: "bytes", Bytes: content}, err
	})
}

// This locks the state as every SDK does, by the rule in docs/design/protocol.md. A writer holds the
// lock while its draft is the only one, and deleting another's draft makes that one's rename fail.
func save(path string, known, state []byte) (core.Event, error) {
	drafts, own := path+".pending", rand.Text()
	if err := os.MkdirAll(drafts, 0o777); err != nil {
		return conflict, err
	}
	draft := filepath.Join(drafts, own)
	defer func() { _ = os.Remove(draft) }()
	if err := writeDurably(draft, state); err != nil {
		return conflict, err
	}

	listed, err := os.ReadDir(drafts)
	at := slices.IndexFunc(listed, func(entry fs.DirEntry) bool { return entry.Name() == own })
	if err != nil || at < 0 {
		return conflict, err
	}
	for _, other := range slices.Delete(listed, at, at+1) {
		if err := os.Remove(filepath.Join(drafts, other.Name())); unlessMissing(err) != nil {
			return conflict, err
		}
	}
	current, err := load(path, known)
	isUnchanged := current.Kind == "unchanged" || current.Kind == "missing" && len(known) == 0
	if err != nil || !isUnchanged {
		return conflict, err
	}
	if err := os.Rename(draft, path); err != nil {
		return conflict, unlessMissing(err)
	}
	// A rename, and a new folder, survive a power cut only once the folders above are synced.
	for _, above := range []string{filepath.Dir(path), filepath.Dir(filepath.Dir(path))} {
		if folder, err := os.Open(above); err == nil {
			_ = errors.Join(folder.Sync(), folder.Close())
		}
	}
	return core.Event{Kind: "saved"}, nil
}

func writeDurably(path string, content []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
