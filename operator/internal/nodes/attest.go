package nodes

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// attest moves a node one step towards serving, or withdraws it. While the log or Keylime cannot be
// reached, the node keeps its label and its pods, so that their outage does not stop queries.
func (r *Reconciler) attest(ctx context.Context, node *quothv1.AttestedNode) error {
	// Keylime is asked first, so that no other error can hide a failed attestation.
	agent, askErr := r.Keylime.Agent(ctx, node.Name)
	var withdrawErr error
	if agent.Verdict == keylime.Fail || node.Status.Verdict == keylime.Fail {
		withdrawErr = r.withdraw(ctx, node.Name)
	}
	// Only failing a policy that the node once passed shows that the node changed. Otherwise the policy did.
	if agent.Verdict == keylime.Fail && agent.HasPolicy(node.Status.PassedPolicy) {
		node.Status.Verdict = keylime.Fail
	}
	log, err := r.Log.Latest()
	if log == nil {
		return progress.Waiting("LogUnavailable", "cannot read the log: %v", err)
	}
	enrolment := log.Enrolment(node.Name, node.Spec.EKCertificateSHA256)
	// A node has a key for each dynamic launch, and the one in use need not be the last to expire.
	if current := log.Listing(node.Status.Subject); enrolment.IsLive() && current.IsLive() && current.Body.EKCertificateSHA256 == enrolment.Body.EKCertificateSHA256 {
		enrolment = current
	}
	switch {
	case enrolment != nil && enrolment.State == logview.Revoked:
		return r.retire(ctx, node, !errors.Is(askErr, keylime.ErrUnknown))
	case node.Status.Verdict == keylime.Fail:
		return r.revoke(ctx, node, log)
	case withdrawErr != nil:
		return withdrawErr
	}

	// A live enrolment keeps the node serving while its renewal is under way, or failing.
	renewal := r.enrol(ctx, node, log, enrolment)
	platforms, policy := r.allowedBoots(log, enrolment)
	if !enrolment.IsLive() || len(platforms) == 0 {
		node.Status.Platforms = nil
		return cmp.Or(r.withdraw(ctx, node.Name), renewal, progress.Stalled("NoPlatform", "none of its platforms is live"))
	}
	if askErr != nil && !errors.Is(askErr, keylime.ErrUnknown) {
		return keylimeUnavailable(askErr)
	}
	verdict, watchErr := r.watch(ctx, node, enrolment, agent, policy)
	if watchErr == nil {
		node.Status.Platforms = platforms
	}
	return cmp.Or(r.applyVerdict(ctx, node, verdict, policy), renewal, watchErr, explain(node, agent, verdict))
}

// allowedBoots reads the platforms from the log and not the spec, so a mistake in the spec cannot get a node revoked.
func (r *Reconciler) allowedBoots(log *logview.Snapshot, enrolment *logview.Listing) ([]string, keylime.Policy) {
	if enrolment == nil {
		return nil, nil
	}
	var names []string
	var boots []map[int]string
	for _, name := range enrolment.Body.Platforms {
		if platform := log.Listing("platform/" + name); platform.IsLive() && r.hasLaunchIfRequired(platform) {
			names, boots = append(names, name), append(boots, platform.Body.PCRs)
		}
	}
	return names, keylime.NewPolicy(boots)
}

func (r *Reconciler) hasLaunchIfRequired(platform *logview.Listing) bool {
	// PCR 17 is all ones or all zeros unless a dynamic launch has reset it and measured into it.
	return !r.Settings.Nodes.DynamicLaunch || strings.Trim(platform.Body.PCRs[17], "0f") != ""
}

// watch makes sure that Keylime checks the enrolled TPM against the policy, and returns Keylime's verdict.
func (r *Reconciler) watch(ctx context.Context, node *quothv1.AttestedNode, enrolment *logview.Listing, agent keylime.Agent, policy keylime.Policy) (string, error) {
	if node.Status.Subject != enrolment.Subject {
		return keylime.Pending, progress.Waiting("EnrolmentRunning", "its endorsement key is not known yet")
	}
	if len(policy) == 0 {
		return keylime.Pending, progress.Stalled("NoCommonPCRs", "its platforms pin no PCR in common")
	}
	registration, err := r.Keylime.Registration(ctx, node.Name)
	if errors.Is(err, keylime.ErrUnknown) {
		return keylime.Pending, progress.Waiting("NotRegistered", "its agent has not registered with Keylime")
	} else if err != nil {
		if agent.Verdict == keylime.Pass && agent.HasPolicy(policy.Hash()) {
			return keylime.Pass, keylimeUnavailable(err)
		}
		return keylime.Pending, keylimeUnavailable(err)
	}
	if err := registration.Check(node.Status.EKModulus); err != nil {
		// Anyone can register under any name, and the registrar would then keep the real node out.
		return keylime.Pending, cmp.Or(r.Keylime.Forget(ctx, node.Name), progress.Stalled("OtherTPM", "an agent registered with Keylime as this node, but %v", err))
	}
	// Keylime clears a FAIL only when the agent is added again, and the node may yet boot correctly.
	if agent.Metadata == policy.Metadata(registration.AK) && agent.Verdict != keylime.Fail {
		return agent.Verdict, nil
	}
	if err := r.Keylime.Watch(ctx, node.Name, registration.AK, policy); err != nil {
		return keylime.Pending, keylimeUnavailable(err)
	}
	return keylime.Pending, nil
}

// applyVerdict admits a node that passes. A silent node may only be rebooting, so it is given time,
// and is then withdrawn but not revoked.
func (r *Reconciler) applyVerdict(ctx context.Context, node *quothv1.AttestedNode, verdict string, policy keylime.Policy) error {
	status := &node.Status
	status.Verdict = verdict
	if verdict == keylime.Pass {
		status.SilentSince, status.PassedPolicy = nil, policy.Hash()
		return r.admit(ctx, node.Name)
	}
	status.SilentSince = cmp.Or(status.SilentSince, new(metav1.Now()))
	if time.Since(status.SilentSince.Time) > r.Settings.Nodes.SilenceTolerance.Duration {
		return r.withdraw(ctx, node.Name)
	}
	return nil
}

func explain(node *quothv1.AttestedNode, agent keylime.Agent, verdict string) error {
	const unlisted = "BootNotListed"
	switch {
	case verdict == keylime.Pass:
		return nil
	case agent.Verdict == keylime.Fail || (verdict == keylime.Pending && progress.Reason(node.Status.Conditions) == unlisted):
		return progress.Stalled(unlisted, "its PCRs do not match what the log now lists for its platforms")
	}
	return progress.Waiting("NoRecentQuote", "Keylime says %s", verdict)
}

func (r *Reconciler) revoke(ctx context.Context, node *quothv1.AttestedNode, log *logview.Snapshot) error {
	// Prefer the entry that Keylime judged, since the spec may have changed since.
	enrolment := cmp.Or(log.Listing(node.Status.Subject), log.Enrolment(node.Name, ""))
	if enrolment == nil || enrolment.State == logview.Revoked {
		return r.retire(ctx, node, true)
	}
	// Revoking by name covers every key that the node was enrolled with.
	arguments := []string{"revoke", "node", node.Name, "--reason", "Keylime failed " + node.Name}
	_, err := r.Jobs.Run(ctx, clijob.CliJob{Activity: "Revocation", Arguments: arguments, Node: node.Name})
	return cmp.Or(err, progress.Waiting("RevocationRunning", "the revocation is on its way to the log"))
}

// retire clears everything about a revoked node but the log's entry, so `quoth reset` is enough to bring it back.
func (r *Reconciler) retire(ctx context.Context, node *quothv1.AttestedNode, isWatched bool) error {
	if err := r.withdraw(ctx, node.Name); err != nil {
		return progress.Stalled(quothv1.ReasonRevoked, "the log has revoked it, but its pods cannot be removed: %v", err)
	}
	if isWatched {
		if err := r.Keylime.Forget(ctx, node.Name); err != nil {
			return keylimeUnavailable(err)
		}
	}
	node.Status = quothv1.AttestedNodeStatus{Conditions: node.Status.Conditions}
	return progress.Stalled(quothv1.ReasonRevoked, "the log has revoked it; once it is repaired, run `quoth reset node %s`", node.Name)
}

func keylimeUnavailable(err error) error {
	return progress.Waiting("KeylimeUnavailable", "%v", err)
}
