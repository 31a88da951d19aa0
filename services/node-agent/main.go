// Command quoth-node-agent hands a node's TPM to attesters, and answers Keylime for the node. See docs/platform/kubernetes.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"quoth.invalid/quoth/services/node-agent/internal/plugin"
	"quoth.invalid/quoth/services/node-agent/internal/push"
	"quoth.invalid/quoth/services/node-agent/internal/tpm"
)

func main() {
	command, arguments := run, os.Args[1:]
	if len(arguments) > 0 && arguments[0] == "software-tpm" {
		command, arguments = runSoftwareTPM, arguments[1:]
	}
	if err := command(arguments); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	flags := flag.NewFlagSet("quoth-node-agent", flag.ExitOnError)
	node := flags.String("node", "", "the node's `name`, which makes its agent quoth-NAME in Keylime")
	path := flags.String("tpm", "/dev/tpmrm0", "the TPM's device or swtpm's socket, at the same `path` as on the node")
	resource := flags.String("resource", "quoth.internal/tpm", "the `name` under which pods ask for the TPM")
	verifier := flags.String("verifier", "", "the `URL` of Keylime's verifier, which must be in push mode")
	authority := flags.String("keylime-ca", "", "the `file` with the authority behind its certificate")
	address := flags.String("metrics-listen", ":9090", "the `address` for /metrics")
	_ = flags.Parse(arguments)
	if *node == "" || *verifier == "" || *authority == "" || flags.NArg() > 0 {
		return errors.New("give --node, --verifier and --keylime-ca; see --help")
	}

	chip, err := tpm.Open(*path)
	if err != nil {
		return fmt.Errorf("%s: %w", *path, err)
	}
	agent, err := push.NewAgent("quoth-"+*node, chip, *verifier, *authority)
	if err != nil {
		return err
	}
	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer release()
	group, ctx := errgroup.WithContext(stopping)
	metrics := &http.Server{Addr: *address, Handler: promhttp.Handler(), ReadTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = metrics.Close() })
	group.Go(metrics.ListenAndServe)
	group.Go(func() error { return plugin.Serve(ctx, *resource, *path) })
	group.Go(func() error { return agent.Run(ctx) })
	if err := group.Wait(); stopping.Err() == nil {
		return err
	}
	return nil
}
