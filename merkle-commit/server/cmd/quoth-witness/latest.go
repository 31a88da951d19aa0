package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/transparency-dev/formats/log"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
)

const (
	// The name and the format are those of a folder log's witness, so its file can be taken over.
	stateFile = "witness.state"
	lockFile  = ".witness.lock"
)

var (
	errInUse   = errors.New("another quoth-witness is using the folder")
	errDamaged = errors.New("the witness's state is damaged, or is that of another log")
)

// lastCosigned keeps the last checkpoint that was cosigned for one log, without its signatures.
type lastCosigned struct {
	path string
	lock *os.File

	mutex sync.Mutex
	// latest is a copy of what is on disk. It is nil until the first checkpoint.
	latest []byte
}

// openState locks the folder, since two witnesses on one state could each cosign a branch of a fork.
func openState(dir, origin string) (*lastCosigned, error) {
	if err := files.MakeFolder(dir); err != nil {
		return nil, err
	}
	lock, err := files.Lock(filepath.Join(dir, lockFile), syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s", errInUse, dir)
	} else if err != nil {
		return nil, err
	}
	s := &lastCosigned{path: filepath.Join(dir, stateFile), lock: lock}
	if err := s.load(origin); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
}

func (s *lastCosigned) load(origin string) error {
	text, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		slog.Info("there is no state yet, so the log's first checkpoint will be taken on trust", "file", s.path)
		return nil
	} else if err != nil {
		return err
	}
	var checkpoint log.Checkpoint
	if _, err := checkpoint.Unmarshal(text); err != nil || checkpoint.Origin != origin || len(checkpoint.Hash) != sha256.Size {
		return fmt.Errorf("%w: %s", errDamaged, s.path)
	}
	// An earlier run may have died before this file was durable.
	return s.save(text)
}

func (s *lastCosigned) save(text []byte) error {
	if err := files.WriteDurably(s.path, text); err != nil {
		return err
	}
	s.latest = text
	return nil
}

// Init has nothing left to do after openState.
func (*lastCosigned) Init(context.Context) error { return nil }

// Latest returns nil if nothing was cosigned yet.
func (s *lastCosigned) Latest(context.Context, string) ([]byte, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.latest, nil
}

// Update checks and saves one checkpoint at a time. The cosignature is sent only if it returns nil.
func (s *lastCosigned) Update(_ context.Context, _ string, cosign func(latest []byte) ([]byte, error)) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	cosigned, err := cosign(s.latest)
	if err != nil {
		return err
	}
	// A note's signatures follow its last blank line.
	text := cosigned[:bytes.LastIndex(cosigned, []byte("\n\n"))+1]
	if bytes.Equal(text, s.latest) {
		return nil
	}
	return s.save(text)
}
