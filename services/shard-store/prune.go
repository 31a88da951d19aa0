package main

// These are the calls of `quoth prune`. It sets a shard aside, reads the log again, and then either
// deletes the shard or puts it back.

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

const listingHeader = "quoth/v1/shards"

// Each prune has a tag of its own for what it sets aside.
var asideSuffix = regexp.MustCompile(`\.[0-9a-f]{16}\.pruning$`)

func shardOf(name string) string {
	return asideSuffix.ReplaceAllString(name, "")
}

func isShardOrAside(name string) bool {
	return shardName.MatchString(shardOf(name))
}

// forPruner answers with success if the file is missing, since the caller's aim is then met.
func (s *store) forPruner(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.access.admitsPruner(w, r) {
			return
		}
		if name := r.PathValue("shard"); name != "" && !isShardOrAside(name) {
			http.Error(w, "a shard is named ROOT.shard", http.StatusNotFound)
		} else if err := serve(w, r); err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("cannot prune", "cause", err)
			http.Error(w, "the store cannot read or change its folder", http.StatusInternalServerError)
		}
	}
}

func (s *store) list(w http.ResponseWriter, _ *http.Request) error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	lines := []string{listingHeader}
	for _, entry := range entries {
		if isShardOrAside(entry.Name()) {
			lines = append(lines, entry.Name())
		}
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Cache-Control", "no-store")
	_, err = fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

// move never gives a shard another root's name, which could make a private shard public.
func (s *store) move(w http.ResponseWriter, r *http.Request) error {
	from, to := r.PathValue("shard"), path.Base(r.Header.Get("Destination"))
	if shardOf(from) != shardOf(to) {
		http.Error(w, "a shard can only be set aside, or put back", http.StatusBadRequest)
		return nil
	}
	if err := os.Rename(filepath.Join(s.dir, from), filepath.Join(s.dir, to)); err != nil {
		return err
	}
	return s.syncFolder()
}

func (s *store) delete(_ http.ResponseWriter, r *http.Request) error {
	if err := os.Remove(filepath.Join(s.dir, r.PathValue("shard"))); err != nil {
		return err
	}
	return s.syncFolder()
}
