package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/progress"
)

const (
	enrolmentPort = "7879"
	// Keylime does not watch a node whose boot is unlisted, and systemd may not have finished extending its PCRs.
	unlistedInspectionAge = 5 * time.Minute
)

// inspect records the node's TPM and boot in its status. It returns nil if that record is current.
func (r *Reconciler) inspect(ctx context.Context, node *quothv1.AttestedNode) error {
	agent, err := r.agent(ctx, node.Name)
	if agent == nil {
		return cmp.Or(err, noAgent(node))
	}
	last, enroller := cmp.Or(node.Status.Inspection, &quothv1.Inspection{}), enrollerOf(agent)
	isStale := node.Status.Platform == "" && time.Since(last.Time.Time) > unlistedInspectionAge
	isOtherTPM := cmp.Or(node.Spec.EKCertificateSHA256, last.EKCertificateSHA256) != last.EKCertificateSHA256
	if enroller == last.Enroller && !isStale && !isOtherTPM {
		return nil
	}

	job := r.challenge(ctx, node, agent, "inspect", node.Spec.EKCertificateSHA256)
	job.Activity, job.Arguments = "Inspection", append(job.Arguments, "--report", clijob.ReportFile)
	text, err := r.Jobs.Run(ctx, job)
	if err != nil {
		return err
	}
	var report struct {
		Subject             string            `json:"subject"`
		EKCertificateSHA256 string            `json:"ek_certificate_sha256"`
		KeylimeKey          []byte            `json:"keylime_key"`
		PCRs                map[string]string `json:"sha256_pcrs"`
		Boot                string            `json:"boot"`
		NotCovered          []string          `json:"not_covered"`
		LacksEventLog       bool              `json:"lacks_event_log"`
	}
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		return fmt.Errorf("the inspection's report is malformed: %w", err)
	}
	if report.KeylimeKey == nil {
		return progress.Stalled("InspectionFailed", "the TPM lacks the node agent's key for Keylime; delete the pod %s", agent.Name)
	}
	if node.Status.Inspection == nil {
		// Keylime could not have heard from the node before now.
		node.Status.SilentSince = nil
	}
	node.Status.Inspection = &quothv1.Inspection{
		Subject: report.Subject, EKCertificateSHA256: report.EKCertificateSHA256, KeylimeKey: report.KeylimeKey,
		PCRs: report.PCRs, Boot: report.Boot, NotCovered: report.NotCovered, LacksEventLog: report.LacksEventLog,
		Enroller: enroller, Time: metav1.Now(),
	}
	return nil
}

// challenge is a command of `quoth node` for the node's TPM, which must have the given hash unless that is empty.
func (r *Reconciler) challenge(ctx context.Context, node *quothv1.AttestedNode, agent *corev1.Pod, command, hash string) clijob.CliJob {
	address := net.JoinHostPort(agent.Status.PodIP, enrolmentPort)
	job := clijob.CliJob{Arguments: []string{"node", command, address}, Node: node.Name, Addresses: []string{address}}
	// A finished Job stays for a while, and must not stand for a later boot or inspection.
	job.Trigger = enrollerOf(agent)
	if last := node.Status.Inspection; last != nil {
		job.Trigger += fmt.Sprint(last.Time.Unix())
	}
	if hash != "" {
		job.Arguments = append(job.Arguments, "--ek-sha256", hash)
	} else if node.Spec.Cloud == nil {
		job.Arguments = append(job.Arguments, "--any-tpm")
	}
	if r.Settings.Nodes.DynamicLaunch {
		job.Arguments = append(job.Arguments, "--dynamic-launch")
	}
	cloud := node.Spec.Cloud
	if cloud == nil {
		for _, option := range r.Settings.Nodes.CertificateOptions {
			job.Arguments = append(job.Arguments, "--"+option, clijob.CertificateFolder+"/"+option)
		}
		return job
	}
	job.Arguments = append(job.Arguments, "--cloud", cloud.Provider, "--ek-public", clijob.InputFile)
	job.Input = func() (string, error) {
		var machine corev1.Node
		if err := r.Get(ctx, client.ObjectKey{Name: node.Name}, &machine); err != nil {
			return "", err
		}
		key, err := r.Clouds.EndorsementKey(ctx, *cloud, machine.Spec.ProviderID)
		if err != nil {
			return "", progress.Stalled("NoEndorsementKey", "%v", err)
		}
		return key, nil
	}
	return job
}

// enrollerOf identifies the container that answers for the TPM. No container outlives a boot.
func enrollerOf(agent *corev1.Pod) string {
	for _, container := range agent.Status.InitContainerStatuses {
		if container.Name == "enroller" {
			return container.ContainerID
		}
	}
	return string(agent.UID)
}

func noAgent(node *quothv1.AttestedNode) error {
	return progress.Waiting("NoAgent", "no node agent is ready on the node %s; if it has no TPM 2.0, its agent cannot start", node.Name)
}
