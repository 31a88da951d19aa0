package rules

import (
	"errors"
	"math"
	"slices"
	"sort"
)

// These are the reasons to refuse an entry about a dataset's retirements.
var (
	ErrRetiresLatest = errors.New("the entry would retire its dataset's latest version, or one that is not published yet")
	errNoRetirement  = errors.New("only a retirement may have this subject")
)

// retirement says that a dataset's versions below Before are not live from the Unix time At.
type retirement struct {
	Before uint64 `json:"before"`
	At     uint64 `json:"at"`
}

func (retirement) fits(about subject, _ history) error { return requireClass(about, "retirement") }

// retirements are those of one dataset that no other one covers. Both Before and At ascend.
type retirements []retirement

// cover reports whether the new retirement ends no version sooner than these do.
func (r retirements) cover(added retirement) bool {
	if added.Before <= 1 || added.At == math.MaxUint64 {
		return true
	}
	next := sort.Search(len(r), func(i int) bool { return r[i].Before >= added.Before })
	return next < len(r) && r[next].At <= added.At
}

func (r retirements) with(added retirement) retirements {
	if r.cover(added) {
		return r
	}
	start := sort.Search(len(r), func(i int) bool { return r[i].At >= added.At })
	end := sort.Search(len(r), func(i int) bool { return r[i].Before > added.Before })
	return slices.Replace(r, start, end, added)
}
