package main

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/publications"
)

var (
	datasetReady       = prometheus.NewDesc("quoth_dataset_ready", "Whether every shard and range of a Dataset serves its latest version", []string{"dataset", "reason"}, nil)
	datasetVersion     = prometheus.NewDesc("quoth_dataset_version", "The latest live version of a Dataset", []string{"dataset"}, nil)
	publicationStalled = prometheus.NewDesc("quoth_publication_stalled", "Whether a Publication's last run failed, or none can start", []string{"publication"}, nil)
	publicationLive    = prometheus.NewDesc("quoth_publication_live", "Whether a Publication's version has taken over from the earlier ones", []string{"publication", "reason"}, nil)
	publicationSuccess = prometheus.NewDesc("quoth_publication_success_timestamp_seconds", "When a Publication's last successful run ended", []string{"publication"}, nil)
	nodeReady          = prometheus.NewDesc("quoth_node_ready", "Whether an AttestedNode is enrolled and passes", []string{"node", "reason"}, nil)
	nodeExpiry         = prometheus.NewDesc("quoth_node_expiry_timestamp_seconds", "When a node's enrolment ends", []string{"node"}, nil)
	grantExpiry        = prometheus.NewDesc("quoth_grant_expiry_timestamp_seconds", "When a live key's grant ends", []string{"key"}, nil)
	logReadable        = prometheus.NewDesc("quoth_operator_log_readable", "Whether the log verified when the operator last read it", nil, nil)
)

// statusCollector reports the resources as they are at each scrape, so that a deleted one leaves no series.
type statusCollector struct {
	cache     client.Reader
	namespace string
	log       *logview.View
	elected   <-chan struct{}
}

func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (s statusCollector) Collect(metrics chan<- prometheus.Metric) {
	select {
	case <-s.elected:
	default:
		return
	}
	gauge := func(metric *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	}
	readiness := func(metric *prometheus.Desc, name string, conditions []metav1.Condition) {
		if ready := meta.FindStatusCondition(conditions, progress.ConditionReady); ready != nil {
			gauge(metric, oneIf(ready.Status == metav1.ConditionTrue), name, ready.Reason)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()

	var datasets quothv1.DatasetList
	if s.cache.List(ctx, &datasets) == nil {
		for _, dataset := range datasets.Items {
			readiness(datasetReady, dataset.Name, dataset.Status.Conditions)
			gauge(datasetVersion, float64(dataset.Status.Version), dataset.Name)
		}
	}
	var all quothv1.PublicationList
	if s.cache.List(ctx, &all) == nil {
		for _, publication := range all.Items {
			status := publication.Status
			gauge(publicationStalled, oneIf(meta.IsStatusConditionTrue(status.Conditions, progress.ConditionStalled)), publication.Name)
			if live := meta.FindStatusCondition(status.Conditions, publications.ConditionLive); live != nil {
				gauge(publicationLive, oneIf(live.Status == metav1.ConditionTrue), publication.Name, live.Reason)
				gauge(publicationSuccess, float64(status.LastSuccessTime.Unix()), publication.Name)
			}
		}
	}
	var nodes quothv1.AttestedNodeList
	if s.cache.List(ctx, &nodes) == nil {
		for _, node := range nodes.Items {
			if node.Spec.ReleaseNamespace != s.namespace {
				continue
			}
			readiness(nodeReady, node.Name, node.Status.Conditions)
			if expiry := node.Status.ExpiresAt; expiry != nil {
				gauge(nodeExpiry, float64(expiry.Unix()), node.Name)
			}
		}
	}
	snapshot, err := s.log.Latest()
	gauge(logReadable, oneIf(err == nil))
	if snapshot == nil {
		return
	}
	for _, listing := range snapshot.Listings {
		if key, isGrant := strings.CutPrefix(listing.Subject, "key/"); isGrant && listing.IsLive() {
			gauge(grantExpiry, float64(listing.Body.ExpiresAt), key)
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
