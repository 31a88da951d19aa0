package datasets

import (
	"math/bits"
	"slices"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	defaultReplicas = 2
	mebibyte        = 1 << 20
)

// plan holds everything that a servable Dataset's Kubernetes objects are built from.
type plan struct {
	*settings.Settings
	dataset *quothv1.Dataset
	latest  logview.Version
	// shards is the largest number of shards in any live version.
	shards int32
	// enclaveMiB is twice what the largest live version needs, so that two versions can overlap.
	enclaveMiB int64
	// quota is zero for no limit.
	quota int64
	// oprfKeys are the sorted names of the files that a set's pods get from its Secret.
	oprfKeys []string
}

func newPlan(dataset *quothv1.Dataset, log *logview.Snapshot, settings *settings.Settings) (*plan, error) {
	name := dataset.LogName()
	if dataset.Spec.Access != nil && settings.Query.JWT.Issuer == "" {
		return nil, progress.Stalled("NoIssuer", "spec.access needs the chart's gateway.jwt; until then nobody can ask, and anyone can read a lookup dataset's shards")
	}
	versions := log.VersionsOf(name)
	if versions == nil {
		if listing := log.Listing("dataset/" + name); listing != nil && !listing.IsLive() {
			return nil, progress.Stalled("NotLive", "the dataset %s %s", name, listing.Lapse)
		}
		return nil, progress.Waiting("NotPublished", "the log has no dataset %s; see `quoth publish`", name)
	}
	p := &plan{Settings: settings, dataset: dataset, latest: versions[0]}
	if p.latest.Server == "" || p.latest.EnclaveBytes == 0 {
		return nil, progress.Stalled("UnknownScheme", "this release cannot serve version %d, of the scheme %s", p.latest.Version, p.latest.Scheme)
	}
	for _, version := range versions {
		p.shards = max(p.shards, version.Shards)
		p.enclaveMiB = max(p.enclaveMiB, 2*roundUp(version.EnclaveBytes/mebibyte+1))
	}
	if !p.latest.IsSet() {
		return p, nil
	}

	for _, version := range versions {
		if version.OPRFKeyFile != "" {
			p.oprfKeys = append(p.oprfKeys, version.OPRFKeyFile)
		}
	}
	slices.Sort(p.oprfKeys)
	p.oprfKeys = slices.Compact(p.oprfKeys)
	if p.quota = settings.Query.Quota.Items; dataset.Spec.Quota != nil {
		p.quota = *dataset.Spec.Quota
	}
	if dataset.Spec.OPRFKeySecret == "" {
		return nil, progress.Stalled("NoOPRFKey", "%s is a set, so it needs spec.oprfKeySecret", name)
	}
	if p.quota > 0 && settings.Query.Quota.StoreSecret == "" {
		return nil, progress.Stalled("QuotaNotShared", "a set with a quota needs a quota store, or its counts would be lost with each pod; see global.quota")
	}
	return p, nil
}

// roundUp rounds to three significant bits, so a dataset can grow a little without its pods being replaced.
func roundUp(size int64) int64 {
	step := int64(1) << max(bits.Len64(uint64(size))-3, 0)
	return (size + step - 1) / step * step
}

func (p *plan) maxReplicas() int32 {
	switch spec := p.dataset.Spec; {
	case spec.Autoscaling != nil:
		return spec.Autoscaling.MaxReplicas
	case spec.Replicas != nil:
		return *spec.Replicas
	case len(spec.SealedNodes) == 1:
		return 1
	}
	return defaultReplicas
}
