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

// never is the time that does not come.
const never uint64 = math.MaxUint64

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
	return added.Before <= 1 || r.endOf(added.Before-1) <= added.At
}

// endOf is the time from which these retire a version.
func (r retirements) endOf(version uint64) uint64 {
	if next := sort.Search(len(r), func(i int) bool { return r[i].Before > version }); next < len(r) {
		return r[next].At
	}
	return never
}

func (r retirements) with(added retirement) retirements {
	if r.cover(added) {
		return r
	}
	start := sort.Search(len(r), func(i int) bool { return r[i].At >= added.At })
	end := sort.Search(len(r), func(i int) bool { return r[i].Before > added.Before })
	return slices.Replace(r, start, end, added)
}
