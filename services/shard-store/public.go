package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	dir     string

	mutex  sync.Mutex
	readAt time.Time
	lines  []logLine
	// lists holds the shards of each list of partitions that is in the folder, by the list's root.
	lists map[string]rootSet
	err   error
}

// followLog reads the log through the CLI, which verifies it.
func followLog(cli, config, dir string) *publicShards {
	return &publicShards{dir: dir, readLog: func() ([]byte, error) {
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
		if p.err, p.readAt = p.refresh(), time.Now(); p.err != nil {
			slog.Warn("cannot read the log", "cause", p.err)
		}
	}
	return p.err == nil && p.isPublic(root), p.err
}

type logLine struct {
	Honoured bool   `json:"honoured"`
	Subject  string `json:"subject"`
	// Kind is empty if the entry is a revocation or a reset.
	Kind string `json:"dataset_kind"`
	Body struct {
		Shards     []rooted `json:"shards"`
		Partitions rooted   `json:"partitions"`
	} `json:"body"`
}

type rooted struct {
	Root string `json:"root"`
}

func (p *publicShards) refresh() error {
	output, err := p.readLog()
	if err != nil {
		return err
	}
	lines, lists := []logLine{}, map[string]rootSet{}
	for text := range bytes.Lines(output) {
		var line logLine
		// An entry that clients skip may have any body, and must not make every shard unreadable.
		if err := json.Unmarshal(text, &line); err != nil && line.Honoured {
			return err
		}
		lines = append(lines, line)
		if root := line.Body.Partitions.Root; shardName.MatchString(root + ".shard") {
			if lists[root], err = p.list(root); err != nil {
				return err
			}
		}
	}
	p.lines, p.lists = lines, lists
	return nil
}

// list reads a file once. It gives nothing for a list that was pruned, whose shards went before it, or that is no list.
func (p *publicShards) list(root string) (shards rootSet, err error) {
	if shards = p.lists[root]; shards == nil {
		shards, err = readList(p.dir, root)
	} else if _, err = os.Stat(filepath.Join(p.dir, root+".shard")); err != nil {
		shards = nil
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoList) {
		return nil, nil
	}
	return shards, err
}

// isPublic goes by the manifest that first named the root, itself or in its list of partitions, so that no publisher
// can expose a set's shard by naming it in a lookup dataset. When a dataset is revoked or changes to another kind, all
// its earlier shards become private again.
func (p *publicShards) isPublic(root string) (isPublic bool) {
	var owner string
	for _, line := range p.lines {
		list := line.Body.Partitions.Root
		isNamed := root == list || slices.Contains(line.Body.Shards, rooted{root}) || p.lists[list].contains(root)
		isLookup := line.Honoured && line.Kind == publicKind
		if isNamed && owner == "" {
			if owner = line.Subject; !isLookup {
				return false
			}
		}
		if line.Honoured && line.Subject == owner {
			isPublic = isLookup && (isPublic || isNamed)
		}
	}
	return isPublic
}
