// Package files writes and locks files so that a crash loses nothing.
package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// WriteDurably replaces a file so that a crash leaves it whole, either old or new.
func WriteDurably(path string, content []byte) error {
	return StreamDurably(path, func(file io.Writer) error {
		_, err := file.Write(content)
		return err
	})
}

// StreamDurably is [WriteDurably] for content that is not in memory.
func StreamDurably(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := MakeFolder(dir); err != nil {
		return err
	}
	// The caller holds the folder's locks, so one temporary name is enough.
	temporary := filepath.Join(dir, ".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		// The disk may be full, and other files need the room.
		return errors.Join(err, os.Remove(temporary))
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return syncFolder(dir)
}

// MakeFolder syncs the parent too, since only then does a new folder survive a power cut.
func MakeFolder(dir string) error {
	if Exists(dir) {
		return nil
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := MakeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Exists counts a path that cannot be examined as present, so that using it reports the cause.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Lock takes the kind of lock that the folder writer takes. It lasts until the file is closed or
// the process dies.
func Lock(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, file.Close())
	}
	return file, nil
}
