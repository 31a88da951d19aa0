package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/api"
	"quoth.invalid/quoth/merkle-commit/server/internal/program"
	"quoth.invalid/quoth/merkle-commit/server/internal/store"
	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

const (
	// This is shorter than the time that a stopping server gives to requests in flight.
	maxAddTimeout = 20 * time.Second
	// The server waits this long for a witnessed checkpoint before it prints its address, so that a
	// script can use the log as soon as it sees that line.
	maxStartupWait = 2 * time.Second
)

func serve(flags *flag.FlagSet, arguments []string) error {
	witnesses := repeatable(flags, "witness", "a witness's verifier key and its address, as `KEY=URL`; may be repeated")
	flags.Func("witnesses", "a `file` with more witnesses, one KEY=URL on each line", func(path string) error {
		text, err := os.ReadFile(path)
		*witnesses = append(*witnesses, strings.Fields(string(text))...)
		return err
	})
	firstEntries := repeatable(flags, "first-entry", "a `file` with a signed entry that a new log starts with; may be repeated")
	quorum := flags.Int("witness-quorum", 0, "how many witnesses must cosign (default all)")
	address := flags.String("listen", "127.0.0.1:7880", "the `address` to listen on")
	refresh := flags.Duration("refresh", time.Minute, "how often an unchanged checkpoint is cosigned again")
	maxAge := flags.Duration("max-age", time.Hour, "the age of a checkpoint at which /readyz fails")
	addTimeout := flags.Duration("add-timeout", 15*time.Second, "how long a submission waits for the witnesses")
	folder, err := parseFolder(flags, arguments)
	switch {
	case err != nil:
		return err
	case len(*witnesses) == 0:
		return errors.New("--witness is required; quoth-witness runs one")
	case *refresh < store.MinRefresh || *refresh >= *maxAge:
		return fmt.Errorf("--refresh must be at least %s, and less than --max-age", store.MinRefresh)
	case *addTimeout <= 0 || *addTimeout > maxAddTimeout:
		return fmt.Errorf("--add-timeout must be above zero, and at most %s", maxAddTimeout)
	}
	metrics := api.NewMetrics()
	policy, err := witness.NewPolicy(*witnesses, *quorum, metrics.CountWitnessRequest)
	if err != nil {
		return err
	}
	endpoint, err := net.ResolveTCPAddr("tcp", *address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}

	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer release()
	log, err := store.Open(folder, policy, *refresh)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := addFirstEntries(stopping, log, *firstEntries, *addTimeout); err != nil {
		return err
	}
	slog.Info("opened the log", "key", folder.Key.Public, "entries", log.Size())
	service := api.API{Log: log, Metrics: metrics, AddTimeout: *addTimeout, MaxAge: *maxAge}
	return program.Serve(stopping, endpoint, service.Handler(), func() {
		for start := time.Now(); service.Ready() != nil && time.Since(start) < maxStartupWait; {
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func repeatable(flags *flag.FlagSet, name, usage string) *[]string {
	var values []string
	flags.Func(name, usage, func(text string) error {
		values = append(values, text)
		return nil
	})
	return &values
}

// addFirstEntries adds the first entries that the log is still too short to hold. They are stored even if no witness answers yet.
func addFirstEntries(ctx context.Context, log *store.Log, files []string, timeout time.Duration) error {
	for _, file := range files[min(log.Size(), uint64(len(files))):] {
		entry, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, timeout)
		_, err = log.Add(waiting, entry)
		cancel()
		if err != nil && !errors.Is(err, store.ErrUnwitnessed) {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}
