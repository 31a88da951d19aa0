//go:build envtest

package controllers

// envtest has no kubelet and none of Kubernetes' own controllers. This file does their work, by running
// the commands of the operator's Jobs and Deployments as plain processes, with the programs in bin/.

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/settings"
)

// storeURL is only a name. The pods are given the store's folder in its place.
const storeURL = "http://store.invalid"

// command is a container's, with local paths for those in its pod. More replacements may be given in pairs.
func (c *cluster) command(ctx context.Context, container corev1.Container, replacements ...string) *exec.Cmd {
	replacer := strings.NewReplacer(append(replacements,
		settings.Programs+"/", "bin/",
		settings.TrustFolder+"/", c.dir+"/",
		clijob.CertificateFolder, c.enrolment,
		"http://"+settings.LogAddress, filepath.Join(c.dir, "log"),
		storeURL, filepath.Join(c.dir, "store"),
	)...)
	words := slices.Concat(container.Command, container.Args)
	for i, word := range words {
		words[i] = replacer.Replace(word)
	}
	return exec.CommandContext(ctx, words[0], words[1:]...)
}

// runJobs runs each Job once.
func (c *cluster) runJobs(ctx context.Context) error {
	started := map[types.UID]bool{}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	for ; ; time.Sleep(100 * time.Millisecond) {
		var jobs batchv1.JobList
		err := c.List(ctx, &jobs)
		for _, job := range jobs.Items {
			switch {
			case started[job.UID]:
			case metav1.GetControllerOf(&job) != nil:
				publishing.Go(func() { c.runPublishingJob(ctx, &job) })
			default:
				err = cmp.Or(err, c.runJob(ctx, &job))
			}
			started[job.UID] = true
		}
		select {
		case <-ctx.Done():
			return nil
		default:
			if err != nil {
				return err
			}
		}
	}
}

func (c *cluster) runJob(ctx context.Context, job *batchv1.Job) error {
	pod := podFrom(job.Name, job.Spec.Template)
	if err := c.Create(ctx, pod); err != nil {
		return err
	}
	container, report := pod.Spec.Containers[0], filepath.Join(c.dir, pod.Name)
	if err := os.WriteFile(report+".input", []byte(pod.Annotations[clijob.InputAnnotation]), 0o600); err != nil {
		return err
	}
	command := c.command(ctx, container, clijob.ReportFile, report, clijob.InputFile, report+".input")
	output, err := command.CombinedOutput()
	if err == nil {
		// Only an inspection or a prune writes a report.
		output, _ = os.ReadFile(report)
	}
	end := &corev1.ContainerStateTerminated{ExitCode: int32(command.ProcessState.ExitCode()), Message: string(output)}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{Terminated: end}}}
	return c.Status().Update(ctx, pod)
}

// jobs lists the Jobs whose arguments contain this text.
func (c *cluster) jobs(t *testing.T, text string) []batchv1.Job {
	var jobs batchv1.JobList
	check(t, c.List(t.Context(), &jobs))
	return slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool {
		return !strings.Contains(strings.Join(job.Spec.Template.Spec.Containers[0].Args, " "), text)
	})
}

// expireJobs does what Kubernetes does 30 s after a Job ends. Until then, the same command is not run again.
func (c *cluster) expireJobs(t *testing.T, text string) {
	for _, job := range c.jobs(t, text) {
		check(t, c.Delete(t.Context(), &job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
}

func podFrom(owner string, template corev1.PodTemplateSpec) *corev1.Pod {
	meta := metav1.ObjectMeta{GenerateName: owner + "-", Namespace: namespace, Labels: template.Labels, Annotations: template.Annotations}
	return &corev1.Pod{ObjectMeta: meta, Spec: template.Spec}
}

// startPod creates one pod of a Deployment, which the admission policies must accept, and runs its server.
func (c *cluster) startPod(t *testing.T, on *machine, name string) {
	deployment := get[appsv1.Deployment](t, c, name)
	pod, address, keys := podFrom(name, deployment.Spec.Template), loopbackAddress(), t.TempDir()
	check(t, c.Create(t.Context(), pod))
	if volume := keyVolume(deployment); volume != nil {
		secret := get[corev1.Secret](t, c, volume.SecretName)
		for _, item := range volume.Items {
			if content, exists := secret.Data[item.Key]; exists {
				write(t, filepath.Join(keys, item.Path), string(content))
			}
		}
	}
	start(t, c.command(t.Context(), pod.Spec.Containers[0], "0.0.0.0", address, "/run/quoth", on.dir, "/etc/quoth-oprf", keys))
	c.markReady(t, pod, address)
	before := client.MergeFrom(deployment.DeepCopy())
	deployment.Status = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	check(t, c.Status().Patch(t.Context(), deployment, before))
}

func keyVolume(deployment *appsv1.Deployment) *corev1.SecretVolumeSource {
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.Name == "oprf" {
			return volume.Secret
		}
	}
	return nil
}

func (c *cluster) markReady(t *testing.T, pod *corev1.Pod, address string) {
	pod.Status.PodIP, pod.Status.Conditions = address, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	check(t, c.Status().Update(t.Context(), pod))
}

// Pods listen on fixed ports, so each gets an address of its own.
func loopbackAddress() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
}

// start runs a process until the test has ended, and shows its output if the test failed.
func start(t *testing.T, command *exec.Cmd) {
	var output strings.Builder
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, time.Second
	check(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() {
			lines := slices.Compact(strings.Split(output.String(), "\n"))
			t.Logf("%s:\n%s", command, strings.Join(lines, "\n"))
		}
	})
}

// machine is a software TPM and an attester, which answers enrolment at the machine's address.
type machine struct{ dir, address string }

// makeTPMMaker makes the authority that certifies the software TPMs.
func (c *cluster) makeTPMMaker(t *testing.T) {
	certificate := filepath.Join(c.enrolment, "tls.crt")
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=maker", "-addext", "keyUsage=keyCertSign",
		"-keyout", filepath.Join(c.enrolment, "tls.key"), "-out", certificate)
	write(t, filepath.Join(c.enrolment, "ek-roots"), read(t, certificate))
}

func (c *cluster) startMachine(t *testing.T) *machine {
	// A test's own folder would be too long a path for a socket.
	dir, err := os.MkdirTemp("", "")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	m, tpm := &machine{dir, loopbackAddress()}, filepath.Join(dir, "tpm")
	start(t, exec.CommandContext(t.Context(), "bin/quoth-node-agent", "software-tpm", "--state", dir, "--maker", c.enrolment, "--socket", tpm))
	awaitListener(t, "unix", tpm)
	m.extend(t, 0)
	// The node agent makes such a key for Keylime.
	key := filepath.Join(dir, "key")
	m.tool(t, "createprimary", "--hierarchy=e", "--key-algorithm=rsa2048:rsassa-sha256:null", "--key-context", key,
		"--attributes=fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign|noda")
	m.tool(t, "evictcontrol", "--object-context", key, "0x81018052")
	m.tool(t, "flushcontext", "--transient-object")

	// As in the dev image, swtpm's driver takes the place of the device's, so that the attester can name a socket.
	drivers, _ := filepath.Glob("/usr/lib/*/libtss2-tcti-swtpm.so.0")
	if drivers == nil {
		t.Fatal("swtpm's driver for tpm2-tss is missing; run `make setup`")
	}
	check(t, os.Symlink(drivers[0], filepath.Join(dir, "libtss2-tcti-device.so.0")))
	container := corev1.Container{Command: c.settings.Query.AttesterCommand, Args: []string{"--enroll-listen=" + m.enroller(), "--tcti=device:path=" + tpm, "--event-log=" + filepath.Join(dir, "no-log")}}
	attester := c.command(t.Context(), container, "/run/quoth", dir)
	attester.Env = []string{"LD_LIBRARY_PATH=" + dir}
	start(t, attester)
	awaitListener(t, "tcp", m.enroller())
	return m
}

func (m *machine) tool(t *testing.T, name string, arguments ...string) {
	run(t, "tpm2_"+name, append(arguments, "--tcti=swtpm:path="+filepath.Join(m.dir, "tpm"))...)
}

// extend measures something into a PCR, the same on every machine.
func (m *machine) extend(t *testing.T, pcr int) {
	m.tool(t, "pcrextend", fmt.Sprintf("%d:sha256=%s", pcr, fours))
}

func (m *machine) enroller() string { return m.address + ":7879" }

func awaitListener(t *testing.T, network, address string) {
	eventually(t, func() error {
		connection, err := net.Dial(network, address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// inspect returns the machine's PCRs, as a file for `quoth platform add`, and the hash of its TPM's certificate.
func (c *cluster) inspect(t *testing.T, m *machine) (pcrs, certificate string) {
	report := c.quoth(t, "node", "inspect", m.enroller(), "--ek-roots", filepath.Join(c.enrolment, "ek-roots"))
	return write(t, filepath.Join(m.dir, "pcrs"), report), regexp.MustCompile(`certificate (\w+)`).FindStringSubmatch(report)[1]
}

// startAgent replaces the node agent's pod on a node, as a boot does.
func (c *cluster) startAgent(t *testing.T, node string, m *machine) {
	check(t, c.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(c.settings.NodeNamespace), client.MatchingFields{"spec.nodeName": node}))
	pod := c.podOn(node, "node-agent")
	pod.Namespace = c.settings.NodeNamespace
	check(t, c.Create(t.Context(), pod))
	c.markReady(t, pod, m.address)
}

// podOn is a pod of one of Quoth's components that has been scheduled on a node. Nothing runs in it.
func (c *cluster) podOn(node, component string) *corev1.Pod {
	spec := settings.PodFrom(c.settings.Query.Pod).Spec
	spec.NodeName, spec.Containers = node, []corev1.Container{c.settings.Container(component)}
	return podFrom(component, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: quothv1.Labels(component)}, Spec: spec})
}
