package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"quoth.invalid/quoth/merkle-commit/server/internal/api"
	"quoth.invalid/quoth/merkle-commit/server/internal/store"
	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

const (
	maxConnections = 4096
	maxHeaderBytes = 16 << 10
	requestTimeout = 10 * time.Second
	// Long enough for the largest bundle, of 16 MiB, on a slow line.
	replyTimeout = 2 * time.Minute
	// These two keep a stop inside Kubernetes' default grace of 30 s.
	maxAddTimeout = 20 * time.Second
	drainTimeout  = 25 * time.Second
	// So that a script may use the log as soon as it is greeted, if the witnesses are up.
	greetingDelay = 2 * time.Second
)

func serve(flags *flag.FlagSet, arguments []string) error {
	var witnesses []string
	flags.Func("witness", "a witness's verifier key and its address, as `KEY=URL`; may be repeated", func(text string) error {
		witnesses = append(witnesses, text)
		return nil
	})
	quorum := flags.Int("witness-quorum", 0, "how many witnesses must cosign (default all)")
	address := flags.String("listen", "127.0.0.1:7880", "the `address` to listen on")
	refresh := flags.Duration("refresh", time.Minute, "how often an unchanged checkpoint is cosigned again")
	maxAge := flags.Duration("max-age", time.Hour, "the age of a checkpoint at which /readyz fails")
	addTimeout := flags.Duration("add-timeout", 15*time.Second, "how long a submission waits for the witnesses")
	folder, err := parseFolder(flags, arguments, "witness")
	switch {
	case err != nil:
		return err
	case *refresh < store.MinRefresh || *refresh >= *maxAge:
		return fmt.Errorf("--refresh must be at least %s, and less than --max-age", store.MinRefresh)
	case *addTimeout <= 0 || *addTimeout > maxAddTimeout:
		return fmt.Errorf("--add-timeout must be above zero, and at most %s", maxAddTimeout)
	}
	metrics := api.NewMetrics()
	policy, err := witness.NewPolicy(witnesses, *quorum, metrics.CountWitnessRequest)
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
	slog.Info("opened the log", "key", folder.Key.Public, "entries", log.Size())
	listener, err := net.ListenTCP("tcp", endpoint)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnavailable, err)
	}
	return serveUntil(stopping, listener, api.API{Log: log, Metrics: metrics, AddTimeout: *addTimeout, MaxAge: *maxAge})
}

// serveUntil answers what it has taken before it returns.
func serveUntil(stopping context.Context, listener net.Listener, service api.API) error {
	server := &http.Server{
		Handler:           service.Handler(),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: requestTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      replyTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	for start := time.Now(); service.Ready() != nil && time.Since(start) < greetingDelay; {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("listening on", listener.Addr())

	select {
	case err := <-failed:
		return fmt.Errorf("%w: %w", errUnavailable, err)
	case <-stopping.Done():
	}
	slog.Info("stopping")
	draining, cancel := context.WithTimeout(context.WithoutCancel(stopping), drainTimeout)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
