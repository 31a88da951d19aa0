//go:build envtest

package controllers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// bucket stands in for S3, with one object. The cluster's test has a real one.
type bucket struct {
	url     string
	content atomic.Value
	// While gate is locked, readers wait. waiting counts them.
	gate    sync.RWMutex
	waiting atomic.Int32
}

func newBucket(t *testing.T) *bucket {
	b := &bucket{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=reader/") || r.URL.Path != "/exports/rows.csv" {
			http.NotFound(w, r)
			return
		}
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		for ; !b.gate.TryRLock(); time.Sleep(10 * time.Millisecond) {
			if r.Context().Err() != nil {
				return
			}
		}
		b.gate.RUnlock()
		http.ServeContent(w, r, "", time.Now(), strings.NewReader(b.content.Load().(string)))
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	b.put(40, "first")
	return b
}

func (b *bucket) put(records int, edition string) {
	var rows strings.Builder
	rows.WriteString("key,$(TMPDIR),--config\n")
	for i := range records {
		fmt.Fprintf(&rows, "key-%d,%s,%[1]d\n", i, edition)
	}
	b.content.Store(rows.String())
}

func (b *bucket) awaitReaders(t *testing.T, count int32) {
	t.Helper()
	eventually(t, func() error {
		if waiting := b.waiting.Load(); waiting != count {
			return fmt.Errorf("%d read the bucket, not %d", waiting, count)
		}
		return nil
	})
}
