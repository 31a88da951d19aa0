// Package controllers puts the reconcilers together. Its tests run them
// against a real API server; see `make test-operator`.
package controllers

import (
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/cloud"
	"quoth.invalid/quoth/operator/internal/datasets"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/nodes"
	"quoth.invalid/quoth/operator/internal/pools"
	"quoth.invalid/quoth/operator/internal/publications"
	"quoth.invalid/quoth/operator/internal/settings"
)

const podTimeout = 3 * time.Second

// Options are what the reconcilers need besides the API server.
type Options struct {
	Settings *settings.Settings
	Log      *logview.View
	Keylime  *keylime.Client
	Clouds   *cloud.Client
	// Programs is the folder in which the operator finds the image's enclaves.
	Programs string
	// PodInterval and KeylimeInterval say how often loading pods and Keylime are polled.
	PodInterval, KeylimeInterval time.Duration
}

// Cache limits a manager's cache to what the operator's roles allow it to list.
func Cache(settings *settings.Settings) cache.Options {
	return cache.Options{
		DefaultNamespaces: map[string]cache.Config{settings.Namespace: {}},
		DefaultTransform:  cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {
			Namespaces: map[string]cache.Config{settings.Namespace: {}, settings.NodeNamespace: {}},
			Label:      labels.SelectorFromSet(labels.Set{"app.kubernetes.io/name": "quoth"}),
		}, &corev1.Node{}: {Transform: withoutStatus}},
	}
}

// A node's status is large and changes often, and nothing here reads it.
func withoutStatus(object any) (any, error) {
	if node, isNode := object.(*corev1.Node); isNode {
		node.Status, node.ManagedFields = corev1.NodeStatus{}, nil
	}
	return object, nil
}

// Register adds the reconcilers to a manager, with the view of the log that they share.
func Register(mgr manager.Manager, o Options) error {
	kube, events := mgr.GetClient(), mgr.GetEventRecorder("quoth-operator")
	jobs := clijob.Runner{Client: kube, Settings: o.Settings}
	forDatasets := &datasets.Reconciler{
		Client: kube, Settings: o.Settings, Log: o.Log, Jobs: jobs, Events: events,
		Programs: o.Programs, Pods: &http.Client{Timeout: podTimeout}, PollInterval: o.PodInterval,
	}
	forNodes := &nodes.Reconciler{
		Client: kube, Settings: o.Settings, Log: o.Log, Jobs: jobs, Events: events,
		Keylime: o.Keylime, Clouds: o.Clouds, PollInterval: o.KeylimeInterval,
	}
	forPools := &pools.Reconciler{Client: kube, Settings: o.Settings, Log: o.Log, Jobs: jobs, Events: events, PollInterval: o.KeylimeInterval}
	forPublications := &publications.Reconciler{
		Client: kube, Settings: o.Settings, Log: o.Log, Jobs: jobs, Events: events,
		Uncached: mgr.GetAPIReader(), PollInterval: o.PodInterval,
	}
	return errors.Join(mgr.Add(o.Log), forDatasets.Register(mgr), forNodes.Register(mgr), forPools.Register(mgr), forPublications.Register(mgr))
}
