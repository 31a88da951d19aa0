package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"time"
)

const (
	// Callers with no token can make the store read the log at most this often.
	readingLifetime = 2 * time.Second
	readingTimeout  = 30 * time.Second
)

// Any client can download a lookup dataset row by row, so its shards are no secret. A shard of any
// other kind, or of a dataset whose kind the CLI does not report, stays private.
const publicKind = "lookup"

// publicShards knows from the log which shards need no token.
type publicShards struct {
	// readLog gives the lines of `quoth log show dataset --json`.
	readLog func() ([]byte, error)

	mutex  sync.Mutex
	readAt time.Time
	roots  map[string]bool
	err    error
}

// followLog reads the log through the CLI, which verifies it.
func followLog(cli, config string) *publicShards {
	return &publicShards{readLog: func() ([]byte, error) {
		ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
		defer cancel()
		output, err := exec.CommandContext(ctx, cli, "--config", config, "log", "show", "dataset", "--json").Output()
		if exit, exited := errors.AsType[*exec.ExitError](err); exited {
			err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
		}
		return output, err
	}}
}

func (p *publicShards) contains(root string) (bool, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.readAt) > readingLifetime {
		var lines []byte
		if lines, p.err = p.readLog(); p.err == nil {
			p.roots, p.err = publicRoots(lines)
		}
		if p.readAt = time.Now(); p.err != nil {
			slog.Warn("cannot read the log", "cause", p.err)
		}
	}
	return p.err == nil && p.roots[root], p.err
}

type logLine struct {
	Honoured bool   `json:"honoured"`
	Subject  string `json:"subject"`
	// Kind is empty if the entry is a revocation or a reset.
	Kind string `json:"dataset_kind"`
	Body struct {
		Shards []struct {
			Root string `json:"root"`
		} `json:"shards"`
	} `json:"body"`
}

// publicRoots goes by the manifest that first named each root, so that no publisher can expose a set's
// shard by naming it in a lookup dataset. When a dataset is revoked or changes to another kind, all its
// earlier shards become private again.
func publicRoots(lines []byte) (map[string]bool, error) {
	type origin struct {
		subject  string
		isLookup bool
	}
	first := map[string]origin{}
	published := map[string][]string{}
	for text := range bytes.Lines(lines) {
		var line logLine
		// An entry that clients skip may have any body, and must not make every shard unreadable.
		if err := json.Unmarshal(text, &line); err != nil && line.Honoured {
			return nil, err
		}
		isLookup := line.Honoured && line.Kind == publicKind
		if line.Honoured && !isLookup {
			delete(published, line.Subject)
		}
		for _, shard := range line.Body.Shards {
			if _, isNamed := first[shard.Root]; !isNamed {
				first[shard.Root] = origin{line.Subject, isLookup}
			}
			if isLookup && first[shard.Root] == (origin{line.Subject, true}) {
				published[line.Subject] = append(published[line.Subject], shard.Root)
			}
		}
	}
	public := map[string]bool{}
	for _, roots := range published {
		for _, root := range roots {
			public[root] = true
		}
	}
	return public, nil
}
