//go:build envtest

package controllers

// This file stands in for the Job controller and the kubelet, for the Jobs of Publications. It ignores errors, since
// the operator may delete a Job at any time, and the tests wait for what should come of each.

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runPublishingJob tries each index until it succeeds, its tries are spent, or the Job is suspended or deleted.
func (c *cluster) runPublishingJob(ctx context.Context, job *batchv1.Job) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for now := new(batchv1.Job); c.Get(running, client.ObjectKeyFromObject(job), now) == nil && !*now.Spec.Suspend; {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	var indexes sync.WaitGroup
	var mutex sync.Mutex
	record := func(change func(*batchv1.JobStatus)) {
		mutex.Lock()
		defer mutex.Unlock()
		changed := job.DeepCopy()
		change(&changed.Status)
		_ = c.Status().Patch(running, changed.DeepCopy(), client.MergeFrom(job))
		job.Status = changed.Status
	}
	template, name := job.Spec.Template, job.Name
	completions, retries := *cmp.Or(job.Spec.Completions, new(int32(1))), *cmp.Or(job.Spec.BackoffLimitPerIndex, job.Spec.BackoffLimit)
	var succeeded int32
	for index := range completions {
		indexes.Go(func() {
			for try := int32(0); try <= retries && running.Err() == nil; try++ {
				if c.runPod(ctx, running, podFrom(fmt.Sprint(name, "-", index), *template.DeepCopy()), fmt.Sprint(index)) {
					record(func(*batchv1.JobStatus) { succeeded++ })
					return
				}
				record(func(status *batchv1.JobStatus) { status.Failed++ })
			}
		})
	}
	indexes.Wait()
	record(func(status *batchv1.JobStatus) {
		status.StartTime = new(metav1.Now())
		types := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
		if succeeded == completions {
			types, status.CompletionTime = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}, status.StartTime
		}
		for _, kind := range types {
			status.Conditions = append(status.Conditions, batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, Message: "no more tries"})
		}
	})
}

// runPod gives each container only the volumes that it mounts, as folders.
func (c *cluster) runPod(ctx, running context.Context, pod *corev1.Pod, index string) bool {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, index)
	if c.Create(ctx, pod) != nil {
		return false
	}
	folder := filepath.Join(c.dir, pod.Name)
	pod.Status.Phase = corev1.PodSucceeded
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		report := filepath.Join(folder, container.Name+".report")
		// The log is a folder here, which the configuration names by a relative path.
		paths := []string{"$$", "$", "$(JOB_COMPLETION_INDEX)", index, corev1.TerminationMessagePathDefault, report, "/var/lib/quoth/quoth.toml", folder + ".toml"}
		mounted := c.mount(ctx, pod, container, folder)
		for _, path := range slices.Backward(slices.Sorted(maps.Keys(mounted))) {
			paths = append(paths, path, mounted[path])
		}
		command := c.command(running, container, paths...)
		for _, variable := range container.Env {
			value := cmp.Or(mounted[variable.Value], variable.Value)
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				value = string(c.secretData(ctx, from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
			}
			if value != "" {
				command.Env = append(command.Env, variable.Name+"="+value)
			}
		}
		end := c.runContainer(pod.Name, command, report)
		status := []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{Terminated: end}}}
		if container.Name == pod.Spec.Containers[0].Name {
			pod.Status.ContainerStatuses = status
		} else {
			pod.Status.InitContainerStatuses = status
		}
		if end.ExitCode != 0 {
			pod.Status.Phase = corev1.PodFailed
			break
		}
	}
	return c.Status().Update(ctx, pod) == nil && pod.Status.Phase == corev1.PodSucceeded
}

// mount maps each of a container's paths to a folder.
func (c *cluster) mount(ctx context.Context, pod *corev1.Pod, container corev1.Container, folder string) map[string]string {
	mounted := map[string]string{}
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.ConfigMap != nil {
			continue
		}
		local := filepath.Join(folder, mount.MountPath)
		_ = os.MkdirAll(local, 0o700)
		if mounted[mount.MountPath] = local; volume.Secret != nil {
			for _, item := range volume.Secret.Items {
				if content, exists := c.secretData(ctx, volume.Secret.SecretName)[item.Key]; exists {
					_ = os.WriteFile(filepath.Join(local, item.Path), content, 0o400)
				}
			}
		}
	}
	// The first container names these for the second.
	for _, path := range []string{"/etc/quoth-oprf", "/etc/quoth-store"} {
		mounted[path] = filepath.Join(folder, path)
	}
	return mounted
}

func (c *cluster) secretData(ctx context.Context, name string) map[string][]byte {
	var secret corev1.Secret
	_ = c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	return secret.Data
}

func (c *cluster) runContainer(pod string, command *exec.Cmd, report string) *corev1.ContainerStateTerminated {
	var output bytes.Buffer
	if command.Stdout, command.Stderr = &output, &output; command.Start() == nil {
		c.processes.Store(pod, command.Process)
		_ = command.Wait()
		c.processes.Delete(pod)
	}
	end := &corev1.ContainerStateTerminated{ExitCode: int32(command.ProcessState.ExitCode())}
	if end.ExitCode < 0 {
		end.ExitCode, end.Reason = 137, "Error"
	}
	said, _ := os.ReadFile(report)
	if end.Message = string(said); end.Message == "" && end.ExitCode != 0 {
		end.Message = output.String()
	}
	return end
}
