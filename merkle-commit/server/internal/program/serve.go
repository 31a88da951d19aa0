package program

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 4096
	maxHeaderBytes = 16 << 10
	requestTimeout = 10 * time.Second
	// This is long enough for the log's largest bundle, of 16 MiB, on a slow line.
	replyTimeout = 2 * time.Minute
	// This keeps a stop inside Kubernetes' default grace of 30 s.
	drainTimeout = 25 * time.Second
)

// Serve listens until the context is cancelled, and then finishes the requests in flight.
// It prints its address once awaitReady has returned.
func Serve(stopping context.Context, address *net.TCPAddr, handler http.Handler, awaitReady func()) error {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: requestTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      replyTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	awaitReady()
	fmt.Println("listening on", listener.Addr())

	select {
	case err := <-failed:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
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
