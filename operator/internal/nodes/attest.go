package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// attest moves a node one step towards serving, or withdraws it. While the log or Keylime cannot be
// reached, the node keeps its label and its pods, so that their outage does not stop queries.
//
// No node is ever revoked here. Clients check the boot in every receipt, so an unlisted one is useless to them already.
func (r *Reconciler) attest(ctx context.Context, node *quothv1.AttestedNode) error {
	status := &node.Status
	if err := r.label(ctx, node.Name, r.Settings.Nodes.MemberLabel, true); err != nil {
		return err
	}
	log, err := r.Log.Latest()
	if log == nil {
		return progress.Waiting("LogUnavailable", "cannot read the log: %v", err)
	}

	// A node whose inspection or renewal is under way, or failing, is judged by the last that succeeded.
	pending := requirePinnedTPM(node)
	if pending == nil {
		pending = r.inspect(ctx, node)
	}
	if status.Inspection == nil {
		// A node that an earlier release enrolled serves on while the new agents roll out.
		if log.Listing(status.Subject).IsLive() {
			return pending
		}
		return cmp.Or(r.tolerateSilence(ctx, node), pending)
	}
	enrolment := log.Listing(status.Inspection.Subject)
	if isRevoked(node, log) {
		return cmp.Or(r.suspend(ctx, node), progress.Stalled(quothv1.ReasonRevoked, "the log has revoked it; once it is repaired, run `quoth reset node %s`", node.Name))
	}
	if enrolment.IsLive() && enrolment.Body.Name != node.Name {
		const cause = "its TPM is enrolled as %s, and two nodes cannot share one; if that node is gone, run `quoth node retire %[1]s`"
		return cmp.Or(r.suspend(ctx, node), progress.Stalled("SameTPM", cause, enrolment.Body.Name))
	}
	if pending == nil {
		pending = r.enrol(ctx, node, log)
	}
	// The platforms come from the log and not the spec, so a mistake in the spec does not stop a node from serving.
	if !enrolment.IsLive() || r.booted(log, enrolment.Body.Platforms, status.Inspection) == "" {
		return cmp.Or(r.suspend(ctx, node), pending)
	}
	isLapsed := func(name string) bool { return !log.Listing("platform/" + name).IsLive() }
	status.Subject, status.ExpiresAt = enrolment.Subject, &metav1.Time{Time: expiry(enrolment)}
	status.Platforms = slices.DeleteFunc(slices.Clone(enrolment.Body.Platforms), isLapsed)
	status.Platform = r.booted(log, status.Platforms, status.Inspection)

	verdict, err := r.watch(ctx, node, log.Listing("platform/"+status.Platform).Body.PCRs)
	if err != nil {
		return cmp.Or(pending, progress.Waiting("KeylimeUnavailable", "%v", err))
	}
	switch status.Verdict = verdict; verdict {
	case keylime.Pass:
		status.SilentSince = nil
		return cmp.Or(r.admit(ctx, node.Name), pending)
	case keylime.Fail:
		// Keylime also fails a good boot, as when a TPM's count of restarts falls. A new inspection tells the two apart.
		status.Inspection.Enroller = ""
		return cmp.Or(r.withdraw(ctx, node.Name), r.Keylime.Forget(ctx, node.Name), progress.Waiting("InspectionRunning", "Keylime failed its quote"))
	}
	return cmp.Or(r.tolerateSilence(ctx, node), pending, progress.Waiting("NoRecentQuote", "Keylime says %s", verdict))
}

func requirePinnedTPM(node *quothv1.AttestedNode) error {
	if node.Spec.EKCertificateSHA256 != "" || node.Spec.Cloud != nil || node.Labels[quothv1.PoolLabel] != "" {
		return nil
	}
	return progress.Stalled("TPMNotPinned", "set spec.ekCertificateSHA256, or let an AttestedNodePool select the node")
}

// isRevoked goes by the name and by the certificate, since a TPM can make new keys, and may have a second certificate.
func isRevoked(node *quothv1.AttestedNode, log *logview.Snapshot) bool {
	return slices.ContainsFunc(log.Where("node/"), func(l logview.Listing) bool {
		return l.State == logview.Revoked && (l.Body.Name == node.Name || l.Body.EKCertificateSHA256 == node.Status.Inspection.EKCertificateSHA256)
	})
}

// watch makes sure that Keylime checks the inspected TPM against the policy, and returns Keylime's verdict.
func (r *Reconciler) watch(ctx context.Context, node *quothv1.AttestedNode, policy keylime.Policy) (string, error) {
	key := node.Status.Inspection.KeylimeKey
	agent, err := r.Keylime.Agent(ctx, node.Name)
	if err != nil && !errors.Is(err, keylime.ErrUnknown) {
		return "", err
	}
	if agent.Metadata == policy.Metadata(key) {
		return agent.Verdict, nil
	}
	return keylime.Pending, r.Keylime.Watch(ctx, node.Name, key, policy)
}

// tolerateSilence gives a node time before it is withdrawn, since Keylime or the node's agent may only be restarting.
func (r *Reconciler) tolerateSilence(ctx context.Context, node *quothv1.AttestedNode) error {
	node.Status.SilentSince = cmp.Or(node.Status.SilentSince, new(metav1.Now()))
	if time.Since(node.Status.SilentSince.Time) > r.Settings.Nodes.SilenceTolerance.Duration {
		return r.withdraw(ctx, node.Name)
	}
	return nil
}

// suspend withdraws a node whose receipts clients would refuse. Keylime forgets it, so that only a new quote brings it back.
func (r *Reconciler) suspend(ctx context.Context, node *quothv1.AttestedNode) error {
	if err := r.withdraw(ctx, node.Name); err != nil {
		return err
	}
	if node.Status.Verdict != "" {
		if err := r.Keylime.Forget(ctx, node.Name); err != nil {
			return progress.Waiting("KeylimeUnavailable", "%v", err)
		}
	}
	node.Status = quothv1.AttestedNodeStatus{Inspection: node.Status.Inspection, Conditions: node.Status.Conditions}
	return nil
}
