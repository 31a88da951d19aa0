// Command quoth-operator runs Quoth's controllers, and the chart's one-off tasks. See docs/platform/kubernetes.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/publications"
	"quoth.invalid/quoth/operator/internal/settings"
	"quoth.invalid/quoth/operator/internal/setup"
)

const usage = `Usage: quoth-operator COMMAND [ARGUMENT...]

  run     Keep Datasets, Publications, AttestedNodePools and AttestedNodes in step with the log
  setup   Make the Secrets that the chart's parts share, if they are missing
  probe   Run ` + "`quoth probe`" + ` with these arguments on every Dataset, once it is ready
  await   Wait a little for each HOST:PORT to take connections
  prepare Write the configuration for a Publication's pod, and check its key

The Helm chart runs these.`

const settingsFile = "/etc/quoth-operator/settings.yaml"

func main() {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	klog.SetSlogLogger(slog.Default())
	flag.Usage = func() { fmt.Println(usage) }
	flag.Parse()
	if err := dispatch(signals.SetupSignalHandler(), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		if errors.Is(err, publications.ErrKeyRefused) {
			os.Exit(publications.ExitRefused)
		}
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, arguments []string) error {
	if len(arguments) > 0 && arguments[0] == "await" {
		await(arguments[1:])
		return nil
	}
	if len(arguments) > 0 && arguments[0] == "prepare" {
		return publications.Prepare(ctx, filepath.Join(filepath.Dir(os.Args[0]), "quoth"), arguments[1:], await)
	}
	if len(arguments) == 0 || !slices.Contains([]string{"run", "setup", "probe"}, arguments[0]) {
		return fmt.Errorf("no such command\n\n%s", usage)
	}
	chart, err := settings.Load(settingsFile)
	if err != nil {
		return err
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	// Turn off the client's rate limit, since the API server has its own fair queueing.
	config.QPS = -1
	if err := quothv1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	if arguments[0] == "run" {
		return run(ctx, config, chart)
	}
	kube, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	if arguments[0] == "setup" {
		return setup.Setup{Client: kube, Settings: chart, CLI: settings.CLI}.Run(ctx, arguments[1:])
	}
	return probe(ctx, client.NewNamespacedClient(kube, chart.Namespace), arguments[1:])
}
