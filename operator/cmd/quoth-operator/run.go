package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/datasets"
	"quoth.invalid/quoth/operator/internal/errand"
	"quoth.invalid/quoth/operator/internal/gateway"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/nodes"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	keylimeFolder  = "/etc/quoth-keylime"
	requestTimeout = 3 * time.Second
)

func run(ctx context.Context, config *rest.Config, settings *settings.Settings) error {
	mgr, err := manager.New(config, manager.Options{
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{settings.Namespace: {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {
				Namespaces: map[string]cache.Config{settings.Namespace: {}, settings.NodeNamespace: {}},
				Label:      labels.SelectorFromSet(labels.Set{"app.kubernetes.io/name": "quoth"}),
			}},
		},
		LeaderElection:                true,
		LeaderElectionID:              "quoth-operator",
		LeaderElectionNamespace:       settings.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: ":9090"},
		HealthProbeBindAddress:        ":8081",
	})
	if err != nil {
		return err
	}
	verifier, err := keylime.New(settings.Nodes.Verifier, settings.Nodes.Registrar, keylimeFolder)
	if err != nil {
		return err
	}

	kube, view, events := mgr.GetClient(), logview.New(), mgr.GetEventRecorder("quoth-operator")
	errands := errand.Runner{Client: kube, Settings: settings}
	forDatasets := &datasets.Reconciler{Client: kube, Settings: settings, Log: view, Errands: errands, Events: events, Pods: &http.Client{Timeout: requestTimeout}}
	forNodes := &nodes.Reconciler{Client: kube, Settings: settings, Log: view, Errands: errands, Events: events, Keylime: verifier}
	discovery := http.NewServeMux()
	discovery.Handle("POST /v3/discovery:clusters", gateway.Discovery{Cache: kube})

	// A replica that does not lead still answers Envoy, so it needs these in its cache before it is ready.
	isSynced := func(request *http.Request) error {
		return errors.Join(kube.List(request.Context(), &quothv1.DatasetList{}), kube.List(request.Context(), &corev1.PodList{}, client.Limit(1)))
	}
	err = errors.Join(
		mgr.Add(view),
		mgr.Add(&manager.Server{Name: "discovery", Server: &http.Server{Addr: ":7882", Handler: discovery, ReadTimeout: requestTimeout, IdleTimeout: time.Minute}}),
		forDatasets.Register(mgr),
		forNodes.Register(mgr),
		metrics.Registry.Register(standing{cache: kube, log: view, elected: mgr.Elected()}),
		mgr.AddHealthzCheck("running", healthz.Ping),
		mgr.AddReadyzCheck("cache", isSynced),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
