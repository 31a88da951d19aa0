package main

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	// This is the largest shard that a manifest allows, plus the file's first line.
	maxShardBytes = 16<<30 + 64
	uploadPattern = ".upload-*"
)

var shardName = regexp.MustCompile(`^[0-9a-f]{64}\.shard$`)

type store struct {
	dir    string
	access access
}

// open deletes any uploads that an earlier run left unfinished.
func open(dir string, access access) (*store, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if isUpload, _ := filepath.Match(uploadPattern, entry.Name()); isUpload {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return &store{dir, access}, err
}

func (s *store) handler() http.Handler {
	registry := prometheus.NewRegistry()
	metrics := promauto.With(registry)
	requests := metrics.NewCounterVec(prometheus.CounterOpts{Name: "quoth_store_requests_total", Help: "Requests for shards"}, []string{"method", "code"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "quoth_store_free_ratio", Help: "The share of the volume that is free"}, s.freeRatio)

	mux := http.NewServeMux()
	mux.Handle("GET /{shard}", promhttp.InstrumentHandlerCounter(requests, s.withPath(s.get)))
	mux.Handle("PUT /{shard}", promhttp.InstrumentHandlerCounter(requests, s.withPath(s.put)))
	mux.Handle("GET /{$}", promhttp.InstrumentHandlerCounter(requests, s.forPruner(s.list)))
	mux.Handle("MOVE /{shard}", promhttp.InstrumentHandlerCounter(requests, s.forPruner(s.move), promhttp.WithExtraMethods("MOVE")))
	mux.Handle("DELETE /{shard}", promhttp.InstrumentHandlerCounter(requests, s.forPruner(s.delete)))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	return mux
}

func (s *store) withPath(serve func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if name := r.PathValue("shard"); shardName.MatchString(name) {
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			serve(w, r, filepath.Join(s.dir, name))
		} else {
			http.Error(w, "a shard is named ROOT.shard", http.StatusNotFound)
		}
	}
}

func (s *store) get(w http.ResponseWriter, r *http.Request, path string) {
	root := strings.TrimSuffix(filepath.Base(path), ".shard")
	if s.access.prune.isIn(r) {
		// A prune learns a version's shards from its list of partitions, and must tell a list that is gone from one it may not read.
		if _, err := readList(s.dir, root); err == nil || errors.Is(err, fs.ErrNotExist) {
			http.ServeFile(w, r, path)
			return
		}
	}
	if s.access.admitsReader(w, r, root) {
		http.ServeFile(w, r, path)
	}
}

func (s *store) put(w http.ResponseWriter, r *http.Request, path string) {
	if !s.access.admitsWriter(w, r) {
		return
	}
	err := s.save(path, http.MaxBytesReader(w, r.Body, maxShardBytes))
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		w.WriteHeader(http.StatusCreated)
	case isTooLarge:
		http.Error(w, "the shard is larger than any manifest allows", http.StatusRequestEntityTooLarge)
	case errors.Is(err, syscall.ENOSPC):
		http.Error(w, "the volume is full", http.StatusInsufficientStorage)
	default:
		slog.Warn("cannot save a shard", "cause", err)
		http.Error(w, "the shard was not saved", http.StatusInternalServerError)
	}
}

// Readers see all of a shard or none, and a power cut loses none that was acknowledged.
func (s *store) save(path string, content io.Reader) error {
	file, err := os.CreateTemp(s.dir, uploadPattern)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return s.syncFolder()
}

func (s *store) syncFolder() error {
	folder, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (s *store) freeRatio() float64 {
	var volume syscall.Statfs_t
	if syscall.Statfs(s.dir, &volume) != nil || volume.Blocks == 0 {
		return 0
	}
	return float64(volume.Bavail) / float64(volume.Blocks)
}
