package main

import (
	"math"
	"runtime"
	"strings"
	"testing"

	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

// The rest is tested in e2e/, where filling the memory would take too long.
func TestNoEntryIsTakenOnceTheMemoryIsFull(t *testing.T) {
	runtime.GC()
	for limit, cause := range map[uint64]string{1: "--memory-mib", math.MaxUint64: "does not replay"} {
		replayer := &replayer{maxLiveBytes: limit}
		replayer.replay = replayer.empty()
		_, err := replayer.follow([][]byte{[]byte("no entry")}, state.Head{Size: 1})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("a limit of %d gave %v", limit, err)
		}
	}
}
