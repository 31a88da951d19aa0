package datasets

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

// MaxRanges is the number of prefixes that the gateway tells apart. It routes by the first byte of a key's hash.
const MaxRanges = 256

// Share is what one pod holds: one shard of the partitions in one range. A range is a part of all key hashes, so it
// means the same in every version. Every range holds the whole of a version that has no partitions.
type Share struct {
	// Ranges is a power of two, and Range counts from zero.
	Shard, Range, Ranges int32
}

// ShareOf reads the label of a query pod, or of another of a Dataset's objects.
func ShareOf(object metav1.Object) Share {
	share := Share{Ranges: 1}
	// The label of a whole shard ends after the first number.
	_, _ = fmt.Sscanf(object.GetLabels()[quothv1.ShardLabel], "%d-%dof%d", &share.Shard, &share.Range, &share.Ranges)
	share.Ranges = max(share.Ranges, 1)
	return share
}

func (s Share) String() string {
	if s.Ranges == 1 {
		return fmt.Sprint(s.Shard)
	}
	return fmt.Sprintf("%d-%dof%d", s.Shard, s.Range, s.Ranges)
}

// Prefixes lists the first byte of each key hash in the range, in hex.
func (s Share) Prefixes() (prefixes []string) {
	for prefix := range int32(MaxRanges) {
		if s.overlaps(Share{s.Shard, prefix, MaxRanges}) {
			prefixes = append(prefixes, fmt.Sprintf("%02x", prefix))
		}
	}
	return prefixes
}

func (s Share) overlaps(other Share) bool {
	return s.Shard == other.Shard && s.Range*other.Ranges < (other.Range+1)*s.Ranges && other.Range*s.Ranges < (s.Range+1)*other.Ranges
}
