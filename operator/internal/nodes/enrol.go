package nodes

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// enrol starts or renews the enrolment of an inspected node. It returns nil if the log's entry matches the spec and
// has more than half its time left.
func (r *Reconciler) enrol(ctx context.Context, node *quothv1.AttestedNode, log *logview.Snapshot) error {
	inspection, validFor := node.Status.Inspection, r.Settings.Nodes.ValidFor.Duration
	platforms := slices.Sorted(slices.Values(node.Spec.Platforms))
	// Revoking an old platform must not stop the renewals of nodes that have moved on.
	isRevoked := func(name string) bool {
		l := log.Listing("platform/" + name)
		return l != nil && l.State == logview.Revoked
	}
	if rest := slices.DeleteFunc(slices.Clone(platforms), isRevoked); len(rest) > 0 {
		platforms = rest
	}
	for _, name := range platforms {
		if name == node.Labels[quothv1.PoolLabel] && log.Listing("platform/"+name) == nil {
			return progress.Waiting("NoPlatform", "its pool's first boot is not in the log yet")
		}
		if err := r.requirePlatform(log.Listing("platform/"+name), name); err != nil {
			return err
		}
	}
	if r.booted(log, platforms, inspection) == "" {
		return unlistedBoot(node, log, platforms)
	}
	// A machine that was replaced under the same name must not stay listed beside its successor.
	isOtherTPM := func(l logview.Listing) bool {
		return isOurs(l) && l.Body.EKCertificateSHA256 != inspection.EKCertificateSHA256
	}
	if slices.ContainsFunc(log.Enrolments(node.Name), isOtherTPM) {
		return r.retire(ctx, node.Name, log)
	}
	enrolment := log.Listing(inspection.Subject)
	if enrolment.IsLive() && slices.Equal(enrolment.Body.Platforms, platforms) && time.Until(expiry(enrolment)) > validFor/2 {
		return nil
	}

	agent, err := r.agent(ctx, node.Name)
	if agent == nil {
		return cmp.Or(err, noAgent(node))
	}
	job := r.challenge(ctx, node, agent, "enroll", inspection.EKCertificateSHA256)
	job.Activity, job.Trigger = "Enrolment", job.Trigger+fmt.Sprint(enrolment)
	job.Arguments = append(job.Arguments, "--name", node.Name, "--valid-for", fmt.Sprintf("%ds", int64(validFor.Seconds())))
	for _, name := range platforms {
		job.Arguments = append(job.Arguments, "--platform", name)
	}
	_, err = r.Jobs.Run(ctx, job)
	return cmp.Or(err, progress.Waiting("EnrolmentRunning", "the enrolment is on its way to the log"))
}

// retire ends every enrolment of a node. It never returns nil, since only a later snapshot can show that it has.
func (r *Reconciler) retire(ctx context.Context, name string, log *logview.Snapshot) error {
	job := clijob.CliJob{Activity: "Retirement", Arguments: []string{"node", "retire", name}, Trigger: fmt.Sprint(log.Enrolments(name)), Node: name}
	_, err := r.Jobs.Run(ctx, job)
	return cmp.Or(err, progress.Waiting("RetirementRunning", "the end of its earlier enrolment is on its way to the log"))
}

func (r *Reconciler) requirePlatform(platform *logview.Listing, name string) error {
	switch {
	case platform == nil:
		return progress.Stalled("NoPlatform", "the platform %s is not in the log; see `quoth platform add`", name)
	case !platform.IsLive():
		return progress.Stalled("NoPlatform", "the platform %s %s", name, platform.Lapse)
	// PCR 17 is all ones or all zeros unless a dynamic launch has reset it and measured into it.
	case r.Settings.Nodes.DynamicLaunch && strings.Trim(platform.Body.PCRs["17"], "0f") == "":
		return progress.Stalled("NoDynamicLaunch", "the chart requires a dynamic launch, and the platform %s pins none", name)
	}
	return nil
}

// booted returns the first of these platforms that is usable and that the inspected boot matches, or an empty string.
func (r *Reconciler) booted(log *logview.Snapshot, platforms []string, inspection *quothv1.Inspection) string {
	for _, name := range platforms {
		if platform := log.Listing("platform/" + name); r.requirePlatform(platform, name) == nil && differing(platform, inspection) == nil {
			return name
		}
	}
	return ""
}

func differing(platform *logview.Listing, inspection *quothv1.Inspection) (indices []string) {
	for index, value := range platform.Body.PCRs {
		if inspection.PCRs[index] != value {
			indices = append(indices, index)
		}
	}
	slices.SortFunc(indices, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return indices
}

// unlistedBoot says how the boot differs from the nearest of these platforms, which must all be in the log.
func unlistedBoot(node *quothv1.AttestedNode, log *logview.Snapshot, platforms []string) error {
	differences := func(name string) []string { return differing(log.Listing("platform/"+name), node.Status.Inspection) }
	nearest := slices.MinFunc(platforms, func(a, b string) int { return len(differences(a)) - len(differences(b)) })
	name, next := "NEW", ", and add NEW to spec.platforms"
	if pool := node.Labels[quothv1.PoolLabel]; pool != "" {
		name, next = pool+".NEW", ", and add that name to the pool's spec.platforms if it has any"
	}
	return progress.Stalled(quothv1.ReasonBootNotListed,
		"its boot differs from the platform %s in PCRs %s. If that boot is good, run "+
			"`kubectl get attestednode %s -o jsonpath={.status.inspection.boot} | quoth platform add %s --level host --pcrs -`%s",
		nearest, strings.Join(differences(nearest), ", "), node.Name, name, next)
}

func expiry(enrolment *logview.Listing) time.Time {
	return time.Unix(int64(min(enrolment.Body.ExpiresAt, math.MaxUint32)), 0)
}
