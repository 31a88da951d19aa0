package datasets

import (
	"cmp"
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
	// This is also the default of `quoth publish --memory`.
	defaultEnclaveBytes = 4 << 30
)

// plan holds everything that a servable Dataset's Kubernetes objects are built from.
type plan struct {
	*settings.Settings
	dataset *quothv1.Dataset
	latest  logview.Version
	// versions are the live ones that the pods are made for, newest first.
	versions []logview.Version
	// abandoned is the oldest live version, if the pods are not made for it. Otherwise it has no shards.
	abandoned logview.Version
	// groups cover every shard of versions.
	groups []group
	// quota is zero for no limit.
	quota int64
	// oprfKeys are the sorted names of the files that a set's pods get from its Secret.
	oprfKeys []string
}

// group is the pods that serve one share.
type group struct {
	Share
	// enclaveMiB is twice what the largest version needs, so that the next can load beside the one that is served.
	enclaveMiB int64
}

func newPlan(dataset *quothv1.Dataset, log *logview.Snapshot, settings *settings.Settings, replicas []replica) (*plan, error) {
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
	p := &plan{Settings: settings, dataset: dataset, latest: versions[0], versions: withoutSuperseded(versions, dataset.Status.ServedVersion)}
	if p.latest.Server == "" || p.latest.EnclaveBytes(1) == 0 {
		return nil, progress.Stalled("UnknownScheme", "this release cannot serve version %d, of the scheme %s", p.latest.Version, p.latest.Scheme)
	}
	p.abandonOldest(replicas)
	for shard := range slices.MaxFunc(p.versions, func(a, b logview.Version) int { return cmp.Compare(a.Shards, b.Shards) }).Shards {
		p.addShard(shard)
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

// withoutSuperseded keeps the latest version, the one that is served, and the oldest, which servers fall back on. Otherwise
// one between them that is too large for any node would keep the version that mends it from being served.
func withoutSuperseded(versions []logview.Version, served int64) (kept []logview.Version) {
	for i, version := range versions {
		if i == 0 || version.Version == served || i == len(versions)-1 {
			kept = append(kept, version)
		}
	}
	return kept
}

// abandonOldest plans for the latest version alone if no earlier one is in use. Nothing retires a first version that
// fits on no node, so pods that were made for it would never start.
func (p *plan) abandonOldest(replicas []replica) {
	oldest, served := p.versions[len(p.versions)-1], p.dataset.Status.ServedVersion
	isHeld := slices.ContainsFunc(replicas, func(r replica) bool { return r.holds(oldest.Version) })
	if len(p.versions) > 1 && !isHeld && (served == 0 || served == p.latest.Version) {
		p.versions, p.abandoned = p.versions[:1], oldest
	}
}

// addShard goes by the versions that have the shard, so one that only an old version has keeps its pods as they are.
func (p *plan) addShard(shard int32) {
	versions := slices.DeleteFunc(slices.Clone(p.versions), func(v logview.Version) bool { return shard >= v.Shards })
	ranges := int32(1)
	for _, version := range versions {
		ranges = max(ranges, p.rangesFor(version))
	}
	var enclaveMiB int64
	for _, version := range versions {
		enclaveMiB = max(enclaveMiB, 2*roundUp(version.EnclaveBytes(ranges)/mebibyte+1))
	}
	// A server loads the oldest version first if that fits, so it must not fit unless the latest has room beside it.
	old, room := p.abandoned.EnclaveBytes(ranges), enclaveMiB*mebibyte
	if shard < p.abandoned.Shards && old <= room && old+p.latest.EnclaveBytes(ranges) > room {
		enclaveMiB = min(enclaveMiB/2, (old-1)/mebibyte)
	}
	for number := range ranges {
		p.groups = append(p.groups, group{Share{shard, number, ranges}, enclaveMiB})
	}
}

func (p *plan) rangesFor(version logview.Version) int32 {
	most := min(version.Partitions(), MaxRanges)
	if wanted := p.dataset.Spec.Ranges; wanted > 0 {
		return min(wanted, most)
	}
	ranges := int32(1)
	for ranges < most && version.EnclaveBytes(ranges) > defaultEnclaveBytes {
		ranges *= 2
	}
	return ranges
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
