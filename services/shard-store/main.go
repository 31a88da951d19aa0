// Command quoth-store keeps shards on a volume, for clusters that have no object store.
// It cannot forge a shard, since an enclave checks a shard against its root.
package main

import (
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

const drainTimeout = 25 * time.Second

type options struct {
	dir, tokenFile, readTokenFile, pruneTokenFile, config, address string
}

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", "", "the `folder` of shards")
	flag.StringVar(&o.tokenFile, "token-file", "", "the `file` with the bearer token that publishers send, which reads, writes and deletes")
	flag.StringVar(&o.readTokenFile, "read-token-file", "", "a `file` with a bearer token for servers, which only reads")
	flag.StringVar(&o.pruneTokenFile, "prune-token-file", "", "a `file` with a bearer token for pruning, which lists and deletes, and reads only lists of partitions")
	flag.StringVar(&o.config, "config", "", "a client's configuration `file`, to let anyone read the shards of that log's lookup datasets")
	flag.StringVar(&o.address, "listen", "127.0.0.1:7881", "the `address` to listen on")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(2)
	}
}

func run(o options) error {
	if o.dir == "" || o.tokenFile == "" || flag.NArg() > 0 {
		return errors.New("give --dir and --token-file; see --help")
	}
	access, err := newAccess(o)
	if err != nil {
		return err
	}
	store, err := open(o.dir, access)
	if err != nil {
		return err
	}
	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer release()
	listener, err := net.Listen("tcp", o.address)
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
