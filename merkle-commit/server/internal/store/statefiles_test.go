package store

import (
	"os"
	"testing"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/files"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

func TestAReplacedStateFileStaysForEightStatesAndAMinute(t *testing.T) {
	folder, start := Folder{Dir: t.TempDir()}, time.Now()
	must(openStateFiles(folder)).Put(state.Hash{0}, []byte("left by an earlier run"))
	kept := must(openStateFiles(folder))
	exists := func(number byte) bool { return files.Exists(statePath(kept.dir, state.Hash{number})) }
	// State N has only file N.
	for number := byte(1); number <= 10; number++ {
		kept.Drop(state.Hash{number - 1})
		kept.Put(state.Hash{number}, []byte{number})
		kept.sweep(state.Head{Size: uint64(number)}, start)
	}
	if !exists(0) {
		t.Fatal("a file went within the minute")
	}
	kept.Put(state.Hash{1}, []byte{1})
	kept.Drop(state.Hash{10})
	kept.sweep(state.Head{Size: 10}, start.Add(time.Hour))
	for number, expected := range map[byte]bool{0: false, 1: true, 2: false, 3: true, 10: true} {
		if exists(number) != expected {
			t.Errorf("file %d should exist: %v", number, expected)
		}
	}
}

func TestAStateFileThatCouldNotBeWrittenIsTriedAgain(t *testing.T) {
	kept := must(openStateFiles(Folder{Dir: t.TempDir()}))
	if err := os.Remove(kept.dir); err != nil {
		t.Fatal(err)
	}
	kept.Put(state.Hash{1}, []byte("content"))
	if kept.areWritten() {
		t.Fatal("the state counts as written with no folder")
	}
	if files.MakeFolder(kept.dir) != nil || !kept.areWritten() || string(must(os.ReadFile(statePath(kept.dir, state.Hash{1})))) != "content" {
		t.Fatal("the file was not written once it could be")
	}
}
