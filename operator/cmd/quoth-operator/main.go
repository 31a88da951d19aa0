// Command quoth-operator runs Quoth's controllers, and the chart's one-off tasks. See docs/platform/kubernetes.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/settings"
)

const usage = `Usage: quoth-operator COMMAND [ARGUMENT...]

  run           Keep Datasets and AttestedNodes in step with the log
  make-dev-keys Run ` + "`quoth init`" + ` with these arguments, and keep what it makes in Secrets
  probe         Run ` + "`quoth probe`" + ` with these arguments on every Dataset, once it is ready
  await         Wait a little for each HOST:PORT to take connections

The Helm chart runs these.`

const settingsFile = "/etc/quoth-operator/settings.yaml"

func main() {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	klog.SetSlogLogger(slog.Default())
	flag.Usage = func() { fmt.Println(usage) }
	flag.Parse()
	if err := dispatch(signals.SetupSignalHandler(), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, arguments []string) error {
	if len(arguments) > 0 && arguments[0] == "await" {
		await(arguments[1:])
		return nil
	}
	tasks := map[string]func(context.Context, client.Client, []string) error{"make-dev-keys": makeDevKeys, "probe": probe}
	if len(arguments) == 0 || (arguments[0] != "run" && tasks[arguments[0]] == nil) {
		return fmt.Errorf("no such command\n\n%s", usage)
	}
	settings, err := settings.Load(settingsFile)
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
		return run(ctx, config, settings)
	}
	kube, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	return tasks[arguments[0]](ctx, client.NewNamespacedClient(kube, settings.Namespace), arguments[1:])
}
