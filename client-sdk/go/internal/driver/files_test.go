package driver

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

func TestOfWritersThatRaceNoneOverwritesWhatItHasNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.log")
	if err := os.MkdirAll(filepath.Join(path+".pending", "left by a crash"), 0o700); err != nil {
		t.Fatal(err)
	}
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for saved := 0; saved < 25; {
				known, _ := os.ReadFile(path)
				count, _ := strconv.Atoi(string(known))
				event, err := save(path, known, fmt.Appendf(nil, "%03d", count+1))
				if err != nil {
					t.Error(err)
					return
				}
				if event.Kind == "saved" {
					saved++
				}
			}
		})
	}
	writers.Wait()
	state, _ := os.ReadFile(path)
	drafts, _ := os.ReadDir(path + ".pending")
	if string(state) != "100" || len(drafts) > 0 {
		t.Fatalf("the count is %s, and %d drafts are left", state, len(drafts))
	}
}
