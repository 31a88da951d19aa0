package datasets

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

const (
	maxListingBytes = 1 << 20
	podsAskedAtOnce = 32

	stateReady  = "STATE_READY"
	stateFailed = "STATE_FAILED"
)

// replica is a query pod, with what it says of each version.
type replica struct {
	pod *corev1.Pod
	// isRouted is true if the gateway sends it requests.
	isRouted bool
	// versions is empty if the pod did not answer.
	versions map[int64]versionState
}

type versionState struct {
	Version int64  `json:"version,string"`
	State   string `json:"state"`
	Error   string `json:"error"`
}

func (r replica) holds(version int64) bool { return r.versions[version].State == stateReady }

func (r replica) serves(version int64) bool { return r.isRouted && r.holds(version) }

// survey asks each of a Dataset's pods, except those that are stopping.
func (r *Reconciler) survey(ctx context.Context, dataset *quothv1.Dataset) ([]replica, error) {
	var pods corev1.PodList
	if err := r.List(ctx, &pods, client.InNamespace(dataset.Namespace), Labels(dataset)); err != nil {
		return nil, err
	}
	staying := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	replicas := make([]replica, len(staying))
	var asking errgroup.Group
	asking.SetLimit(podsAskedAtOnce)
	for i := range staying {
		asking.Go(func() error {
			pod := &staying[i]
			replicas[i] = replica{pod, MayServe(dataset, pod), r.versionsIn(ctx, pod)}
			return nil
		})
	}
	return replicas, asking.Wait()
}

func (r *Reconciler) versionsIn(ctx context.Context, pod *corev1.Pod) map[int64]versionState {
	if pod.Status.PodIP == "" {
		return nil
	}
	url := "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(metricsPort)) + "/v1/datasets"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil
	}
	response, err := r.Pods.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close() //nolint:errcheck // The body was only read.
	var listing struct {
		Shards []versionState `json:"shards"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&listing) != nil {
		return nil
	}
	versions := map[int64]versionState{}
	for _, shard := range listing.Shards {
		versions[shard.Version] = shard
	}
	return versions
}
