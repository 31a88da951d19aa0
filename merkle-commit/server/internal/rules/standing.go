package rules

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// The state lists at most this many versions of a dataset.
const maxListedVersions = 4

// Standing is what the log's state says of one subject. docs/design/log.md defines each field.
type Standing struct {
	Length     uint64
	Status     Status
	OlderUntil uint64
	Items      []Item
}

// Status says why a subject has ended, if it has. The values are those of the state's format.
type Status byte

// A broken history is not among these, since no entry after a gap passes [Registry.Check].
const (
	statusRevoked       Status = 1
	statusNotUnderstood Status = 2
)

// Logged is a signed entry and its index in the log.
type Logged struct {
	Index  uint64
	Signed []byte
}

// Item is an entry that the state lists.
type Item struct {
	Logged
	RetiredAt uint64
}

type version struct {
	Number, PublishedAt, OverlapEnds uint64
	Hash                             manifestHash
	// Entry is the latest one that signed this version.
	Entry Logged
}

// Subjects yields every subject that has an entry.
func (r *Registry) Subjects() iter.Seq[string] {
	return func(yield func(string) bool) {
		for about := range r.histories {
			if !yield(about.String()) {
				return
			}
		}
	}
}

// Standing returns false if the state leaves the subject out.
func (r *Registry) Standing(text string) (Standing, bool) {
	class, id, _ := strings.Cut(text, "/")
	about := subject{class, id}
	past := r.histories[about]
	if past.Length == 0 || class == "retirement" || class == "audit" && !r.isListed(about.audited()) {
		return Standing{}, false
	}
	standing := Standing{Length: past.Length}
	switch {
	case past.Disabled:
		standing.Status = statusNotUnderstood
	case past.Revoked:
		standing.Status = statusRevoked
	default:
		for _, logged := range []*Logged{past.Reset, past.Current} {
			if logged != nil {
				standing.Items = append(standing.Items, Item{*logged, never})
			}
		}
		versions, olderUntil := r.listedVersions(about)
		standing.Items, standing.OlderUntil = append(standing.Items, versions...), olderUntil
	}
	return standing, true
}

// listedVersions returns a dataset's last few versions, oldest first, and the time at which the one before them ends.
func (r *Registry) listedVersions(dataset subject) (listed []Item, olderUntil uint64) {
	versions, retired := r.histories[dataset].Versions, r.histories[subject{"retirement", dataset.id}].Retirements
	overlapEnds := never
	for _, version := range slices.Backward(versions) {
		end := min(overlapEnds, retired.endOf(version.Number))
		if len(listed) == maxListedVersions || len(listed) > 0 && end <= versions[len(versions)-1].PublishedAt {
			return listed, end
		}
		listed = slices.Insert(listed, 0, Item{version.Entry, end})
		overlapEnds = min(overlapEnds, version.OverlapEnds)
	}
	return listed, 0
}

func (r *Registry) isListed(hash manifestHash) bool {
	dataset := r.recent[hash]
	versions := r.histories[dataset].Versions
	listed, _ := r.listedVersions(dataset)
	return slices.ContainsFunc(versions[len(versions)-len(listed):], func(v version) bool { return v.Hash == hash })
}

// isPast reports whether a manifest was in the log and can never be listed again.
func (r *Registry) isPast(hash manifestHash) bool {
	_, isRecent := r.recent[hash]
	return !isRecent && r.manifests[hash] != ""
}

// keep holds on to an applied entry for as long as the state may list it, and lets go of those that it replaces.
func (r *Registry) keep(change Change, index uint64) (changed []string) {
	about := change.entry.subject
	if about.class == "audit" {
		if r.isPast(about.audited()) {
			return nil
		}
		if change.history.Length == 1 {
			r.audits[about.audited()] = append(r.audits[about.audited()], about)
		}
	}
	if about.isPublishers() {
		about.class = "dataset"
	}
	next, logged := r.histories[about], Logged{index, bytes.Clone(change.signed)}
	before := next.Versions
	switch statement := change.statement.(type) {
	case retirement:
	case revocation:
		next.Current, next.Versions = nil, nil
	case reset:
		next.Reset, next.Current, next.Versions = &logged, nil, nil
	case manifest:
		next.Versions = withVersion(before, statement, logged)
	default:
		next.Current = &logged
	}
	r.histories[about] = next

	for _, version := range before {
		delete(r.recent, version.Hash)
	}
	for _, version := range next.Versions {
		r.recent[version.Hash] = about
	}
	// An audit is in the state only while its version is.
	for _, version := range slices.Concat(before, next.Versions) {
		for _, audit := range r.audits[version.Hash] {
			changed = append(changed, audit.String())
		}
		if r.isPast(version.Hash) {
			r.forgetAudits(version.Hash)
		}
	}
	return append(changed, about.String())
}

func (r *Registry) forgetAudits(hash manifestHash) {
	for _, audit := range r.audits[hash] {
		past := r.histories[audit]
		past.Reset, past.Current = nil, nil
		r.histories[audit] = past
	}
	delete(r.audits, hash)
}

// withVersion keeps one more version than is ever listed, since the state says when that one ends.
func withVersion(versions []version, m manifest, logged Logged) []version {
	if len(versions) > 0 && m.Version <= versions[len(versions)-1].Number {
		if at := slices.IndexFunc(versions, func(v version) bool { return v.Hash == m.hash }); at >= 0 {
			versions[at].Entry = logged
		}
		return versions
	}
	added := version{Number: m.Version, PublishedAt: m.PublishedAt, Hash: m.hash, Entry: logged}
	if m.OverlapSeconds > 0 {
		added.OverlapEnds = m.PublishedAt + min(m.OverlapSeconds, never-m.PublishedAt)
	}
	return slices.Concat(versions[max(len(versions)-maxListedVersions, 0):], []version{added})
}
