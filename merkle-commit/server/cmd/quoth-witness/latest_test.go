package main

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

func TestOnlyOneOfManyRivalCheckpointsIsKept(t *testing.T) {
	dir := t.TempDir()
	state, err := openState(dir, "log")
	if err != nil {
		t.Fatal(err)
	}
	const rivals = 16
	var requests sync.WaitGroup
	accepted := make(chan string, rivals)
	for size := range rivals {
		requests.Go(func() {
			text := fmt.Sprintf("log\n%d\n%043d=\n", size, 0)
			err := state.Update(t.Context(), "log", func(latest []byte) ([]byte, error) {
				if latest != nil {
					return nil, errors.New("a rival came first")
				}
				return []byte(text + "\n— log signature\n"), nil
			})
			if err == nil {
				accepted <- text
			}
		})
	}
	requests.Wait()
	if len(accepted) != 1 {
		t.Fatalf("%d checkpoints were accepted", len(accepted))
	}
	if err := state.lock.Close(); err != nil {
		t.Fatal(err)
	}
	reopened, err := openState(dir, "log")
	if err != nil {
		t.Fatal(err)
	}
	defer reopened.lock.Close()
	if winner := <-accepted; string(reopened.latest) != winner {
		t.Fatalf("%q was accepted, and %q was kept", winner, reopened.latest)
	}
}
