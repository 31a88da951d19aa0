package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/cloud"
	"quoth.invalid/quoth/operator/internal/controllers"
	"quoth.invalid/quoth/operator/internal/gateway"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	keylimeFolder  = "/etc/quoth-keylime"
	requestTimeout = 3 * time.Second

	logInterval     = 2 * time.Second
	podInterval     = 2 * time.Second
	keylimeInterval = 3 * time.Second
)

func run(ctx context.Context, config *rest.Config, chart *settings.Settings) error {
	mgr, err := manager.New(config, manager.Options{
		Cache:                         controllers.Cache(chart),
		LeaderElection:                true,
		LeaderElectionID:              "quoth-operator",
		LeaderElectionNamespace:       chart.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: ":9090"},
		HealthProbeBindAddress:        ":8081",
	})
	if err != nil {
		return err
	}
	verifier, err := keylime.New(chart.Nodes.Verifier, keylimeFolder)
	if err != nil {
		return err
	}

	kube, view := mgr.GetClient(), logview.New(settings.CLI, settings.ClientConfig, logInterval)
	discovery := http.NewServeMux()
	discovery.Handle("POST /v3/discovery:clusters", gateway.Discovery{Cache: kube})

	// A replica that is not the leader still answers Envoy, so it is ready only once it has cached Datasets and pods.
	isSynced := func(request *http.Request) error {
		return errors.Join(kube.List(request.Context(), &quothv1.DatasetList{}), kube.List(request.Context(), &corev1.PodList{}, client.Limit(1)))
	}
	err = errors.Join(
		controllers.Register(mgr, controllers.Options{
			Settings: chart, Log: view, Keylime: verifier, Clouds: cloud.New(), Programs: settings.Programs,
			PodInterval: podInterval, KeylimeInterval: keylimeInterval,
		}),
		mgr.Add(&manager.Server{Name: "discovery", Server: &http.Server{Addr: ":7882", Handler: discovery, ReadTimeout: requestTimeout, IdleTimeout: time.Minute}}),
		metrics.Registry.Register(statusCollector{cache: kube, namespace: chart.Namespace, log: view, elected: mgr.Elected()}),
		mgr.AddHealthzCheck("running", healthz.Ping),
		mgr.AddReadyzCheck("cache", isSynced),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
