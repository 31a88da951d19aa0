// Package gateway tells Envoy where each dataset's pods are, over the REST form of its cluster discovery service.
//
// The chart's route sends a request for the dataset NAME to the cluster dataset/NAME.
package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/datasets"
)

const (
	clusterType = "type.googleapis.com/envoy.config.cluster.v3.Cluster"
	// Requests are large, since each one describes the whole of the Envoy that sends it.
	maxRequestBytes = 1 << 20

	// Each of Envoy's workers builds every ring again whenever a pod comes or goes, and a shard with ranges has 256 of them.
	wholeRingSize  = 1024
	prefixRingSize = 128
)

type object = map[string]any

// Discovery answers from the cache, so a replica of the operator need not be the leader to answer.
type Discovery struct{ Cache client.Reader }

func (d Discovery) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Version string `json:"version_info"`
	}
	if err := json.NewDecoder(io.LimitReader(r.Body, maxRequestBytes)).Decode(&request); err != nil {
		http.Error(w, "the body is not a DiscoveryRequest", http.StatusBadRequest)
		return
	}
	clusters, err := d.clusters(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	resources, _ := json.Marshal(clusters)
	version := fmt.Sprintf("%.8x", sha256.Sum256(resources))
	if version == request.Version {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"version_info": version, "type_url": clusterType, "resources": json.RawMessage(resources)})
}

func (d Discovery) clusters(ctx context.Context) ([]object, error) {
	var all quothv1.DatasetList
	if err := d.Cache.List(ctx, &all); err != nil {
		return nil, err
	}
	serving := map[string][]corev1.Pod{}
	for _, dataset := range all.Items {
		var pods corev1.PodList
		if err := d.Cache.List(ctx, &pods, client.InNamespace(dataset.Namespace), datasets.Labels(&dataset), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for _, pod := range pods.Items {
			if datasets.MayServe(&dataset, &pod) {
				serving[dataset.LogName()] = append(serving[dataset.LogName()], pod)
			}
		}
	}
	clusters := []object{}
	for _, name := range slices.Sorted(maps.Keys(serving)) {
		clusters = append(clusters, cluster(name, serving[name]))
	}
	return clusters, nil
}

func cluster(dataset string, pods []corev1.Pod) object {
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	hasRanges := map[int32]bool{}
	for _, pod := range pods {
		if share := datasets.ShareOf(&pod); share.Ranges > 1 {
			hasRanges[share.Shard] = true
		}
	}
	var endpoints []object
	for _, pod := range pods {
		share := datasets.ShareOf(&pod)
		holds := object{"shard": fmt.Sprint(share.Shard)}
		// Envoy keeps a ring for each prefix, so a shard that is served whole names none.
		if hasRanges[share.Shard] {
			holds["prefix"] = share.Prefixes()
		}
		endpoints = append(endpoints, object{
			"endpoint": object{"address": object{"socket_address": object{"address": pod.Status.PodIP, "port_value": datasets.APIPort}}},
			"metadata": object{"filter_metadata": object{"envoy.lb": holds}},
		})
	}
	name, ringSize := "dataset/"+dataset, wholeRingSize
	if len(hasRanges) > 0 {
		ringSize = prefixRingSize
	}
	return object{
		"@type": clusterType,
		"name":  name,
		// Envoy reads a dot in a statistic's name as a separator.
		"alt_stat_name":   "dataset/" + pods[0].Labels[quothv1.DatasetLabel],
		"connect_timeout": "1s",
		"load_assignment": object{"cluster_name": name, "endpoints": []object{{"lb_endpoints": endpoints}}},
		"lb_policy":       "RING_HASH",
		// Any pod will do for an OPRF request, which names no shard. If a shard has no pod yet, another pod's
		// NOT_FOUND makes the client try the previous version.
		"lb_subset_config": object{"fallback_policy": "ANY_ENDPOINT", "list_as_any": true, "subset_selectors": []object{
			{"keys": []string{"shard"}},
			// While the number of ranges changes, the old pods and the new both hold a prefix, and either may answer.
			{"keys": []string{"prefix", "shard"}, "fallback_policy": "KEYS_SUBSET", "fallback_keys_subset": []string{"shard"}},
		}},
		"ring_hash_lb_config": object{"minimum_ring_size": ringSize},
		"circuit_breakers":    object{"thresholds": []object{{"max_requests": 8192, "retry_budget": object{"min_retry_concurrency": 64}}}},
		// This stops requests to a dead pod before Kubernetes has noticed it. Errors that a pod itself returns do not count.
		"outlier_detection": object{
			"split_external_local_origin_errors": true, "consecutive_local_origin_failure": 2, "base_ejection_time": "5s",
			"max_ejection_percent": 100, "enforcing_consecutive_5xx": 0, "enforcing_success_rate": 0,
		},
		"typed_extension_protocol_options": object{"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": object{
			"@type":                "type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions",
			"explicit_http_config": object{"http2_protocol_options": object{"connection_keepalive": object{"interval": "10s", "timeout": "10s"}}},
		}},
	}
}
