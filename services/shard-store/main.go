// Command quoth-store keeps shards on a volume, for clusters that have no object store.
// Nobody trusts it: an enclave checks a shard against its root.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	drainTimeout  = 25 * time.Second
	minTokenBytes = 16
)

func main() {
	dir := flag.String("dir", "", "the `folder` of shards")
	tokenFile := flag.String("token-file", "", "the `file` with the bearer token that publishers send")
	address := flag.String("listen", "127.0.0.1:7881", "the `address` to listen on")
	flag.Parse()
	if err := run(*dir, *tokenFile, *address); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}

func run(dir, tokenFile, address string) error {
	if dir == "" || tokenFile == "" || flag.NArg() > 0 {
		return errors.New("give --dir and --token-file; see --help")
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return err
	}
	if token = bytes.TrimSpace(token); len(token) < minTokenBytes {
		return fmt.Errorf("the token in %s is under %d bytes", tokenFile, minTokenBytes)
	}
	store, err := open(dir, token)
	if err != nil {
		return err
	}
	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer release()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())

	server := &http.Server{Handler: store.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-stopping.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return server.Shutdown(draining)
}
