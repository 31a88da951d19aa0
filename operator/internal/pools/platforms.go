package pools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// platforms returns those that the pool's nodes may boot, which are never none, and any trouble with them.
func (r *Reconciler) platforms(ctx context.Context, pool *quothv1.AttestedNodePool, log *logview.Snapshot, members []quothv1.AttestedNode) ([]string, error) {
	if pool.Spec.Platforms != nil {
		return pool.Spec.Platforms, nil
	}
	family := log.Where("platform/" + pool.Name + ".")
	if first := log.Listing("platform/" + pool.Name); first != nil {
		family = append(family, *first)
	}
	if family == nil {
		return []string{pool.Name}, r.listFirstBoot(ctx, pool.Name, log, members)
	}
	var live []string
	for _, platform := range family {
		if platform.IsLive() {
			live = append(live, strings.TrimPrefix(platform.Subject, "platform/"))
		}
	}
	if live == nil {
		return []string{pool.Name}, progress.Stalled("NoPlatform", "none of its platforms is live; list a boot with `quoth platform add %s.NEW`", pool.Name)
	}
	slices.Sort(live)
	return live, nil
}

// notCovered brings the gaps in the members' boots to the eye of an administrator who never ran an inspection.
func notCovered(members []quothv1.AttestedNode) (parts []string) {
	for _, node := range members {
		if inspection := node.Status.Inspection; inspection != nil {
			parts = append(parts, inspection.NotCovered...)
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// listFirstBoot takes a new pool as its administrator's word that its nodes are good now. It does so only once:
// any other boot, then or later, waits for a person to list it.
func (r *Reconciler) listFirstBoot(ctx context.Context, name string, log *logview.Snapshot, members []quothv1.AttestedNode) error {
	first := slices.IndexFunc(members, func(node quothv1.AttestedNode) bool { return node.Status.Inspection != nil })
	if first < 0 {
		return nil
	}
	node := members[first]
	remedy := fmt.Sprintf("set spec.platforms, or list a boot with `quoth platform add %s`", name)
	if node.Status.Platform == "" && len(log.Enrolments(node.Name)) > 0 {
		return progress.Stalled("NoPlatform", "%s was enrolled before, so its boot is not taken on trust; %s", node.Name, remedy)
	} else if node.Status.Inspection.LacksEventLog {
		return progress.Stalled("NoPlatform", "%s gave no event log, so nothing shows which PCRs to pin; %s", node.Name, remedy)
	}
	level := "host"
	if r.Settings.Dev {
		level = "dev"
	}
	_, err := r.Jobs.Run(ctx, clijob.CliJob{
		Activity: "Platform", Arguments: []string{"platform", "add", name, "--level", level, "--pcrs", clijob.InputFile},
		Input: func() (string, error) { return node.Status.Inspection.Boot, nil },
	})
	return cmp.Or(err, progress.Waiting("PlatformRunning", "the first boot is on its way to the log"))
}
