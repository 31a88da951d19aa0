//go:build envtest

package controllers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

func TestPublications(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "global.store.writeSecret=writer")
	c.create(t, "{apiVersion: v1, kind: Secret, metadata: {name: writer}, stringData: {token: unused}}")
	_, err := envtest.InstallCRDs(c.admin, envtest.CRDInstallOptions{Paths: []string{publicationsDefinition}, MaxTime: waitTimeout})
	check(t, err)
	t.Run("restart", func(sub *testing.T) { c.aRunOutlivesAWorkerAndTheOperator(sub, func() { c.startOperator(t) }) })
	inParallel(t, map[string]func(*testing.T){
		"going-live":    c.theOldVersionRetiresOnlyOnceTheNewIsServed,
		"schedule":      c.scheduledRunsKeepTheirGuardsAndNeverOverlap,
		"set":           c.aSetIsBuiltUnderItsOwnKey,
		"keys":          c.onlyAKeyForTheDatasetAloneSigns,
		"cannot-start":  c.theStatusSaysWhyNoRunStarts,
		"refused-specs": c.theAPIServerRefusesBadPublications,
		"secrets":       c.anAuthorNeedsARightToEachSecret,
	})
}

func (c *cluster) aRunOutlivesAWorkerAndTheOperator(t *testing.T, startOperator func()) {
	source := c.provide(t, "towns")
	source.gate.Lock()
	c.create(t, publication("towns", "partitions: 4, workers: 2, options: {value: ['$(TMPDIR)', --config]}"))
	source.awaitReaders(t, 2)
	c.processes.Range(func(_, process any) bool {
		check(t, process.(*os.Process).Kill())
		return false
	})
	towns := await(t, c, "towns", func(p *quothv1.Publication) bool { return p.Status.Run.Retries == 1 })
	c.awaitEvent(t, towns, corev1.EventTypeWarning, "WorkerFailed")
	expect(t, message(c.awaitPublication(t, "towns", waiting, "Building").Status.Conditions), "0 of 2 workers")

	c.stopOperator()
	source.gate.Unlock()
	await(t, c, c.jobsOf(t, "towns")[0].Name, func(job *batchv1.Job) bool { return job.Status.CompletionTime != nil })
	expectEqual(t, "the logged versions", c.quoth(t, "log", "show", "dataset/towns"), "")
	startOperator()
	status := c.awaitPublication(t, "towns", ready, "Published").Status
	expectEqual(t, "the run and the version", fmt.Sprint(status.Run.Number, status.Version), "1 1")
	listed := c.quoth(t, "list", "towns", "--json")
	for _, wanted := range []string{status.Commitment, `"partitions":4`, `"records":40`} {
		expect(t, listed, wanted)
	}
	logged := c.quoth(t, "log", "show", "dataset/towns", "--json")
	for _, wanted := range []string{`"signer":"towns+`, `"$(TMPDIR)","--config"`} {
		expect(t, logged, wanted)
	}
	jobs := c.jobsOf(t, "towns")
	expectEqual(t, "the workers' Secrets", secretsOf(jobs[0]), "towns-source writer")
	expectEqual(t, "the logging Job's Secrets", secretsOf(jobs[1]), "towns-key writer")

	c.patch(t, towns, "revision: again")
	expectEqual(t, "the version", c.awaitPublication(t, "towns", ready, "Unchanged").Status.Version, 1)
	expectEqual(t, "the log", c.quoth(t, "log", "show", "dataset/towns", "--json"), logged)
	expectEqual(t, "the Jobs that are kept", len(c.jobsOf(t, "towns")), 2)
}

func (c *cluster) theOldVersionRetiresOnlyOnceTheNewIsServed(t *testing.T) {
	awaitLive := func(version int64, reason string) *quothv1.Publication {
		t.Helper()
		return await(t, c, "rivers", func(p *quothv1.Publication) bool {
			return p.Status.Version == version && meta.FindStatusCondition(p.Status.Conditions, "Live").Reason == reason
		})
	}
	source := c.provide(t, "rivers")
	c.create(t, publication("rivers", "partitions: 1, overlapSeconds: 0"))
	rivers := awaitLive(1, "NoDataset")
	c.create(t, dataset("rivers", "replicas: 1"))
	node := c.startMachine(t)
	c.startPod(t, node, "quoth-rivers-0")
	awaitLive(1, "Served")

	// The second shard has no pod yet.
	source.put(40, "second")
	c.patch(t, rivers, "partitions: 2, options: {shards: 2, changeSettings: true}")
	awaitLive(2, "Loading")
	await(t, c, "rivers", func(d *quothv1.Dataset) bool {
		return strings.Contains(message(d.Status.Conditions), "shard 1 has no pod")
	})
	expectEqual(t, "the live versions", strings.Count(c.quoth(t, "list", "rivers", "--live", "--json"), "\n"), 2)
	expectEqual(t, "the retirements", len(c.jobs(t, "retire rivers")), 0)
	// The first shard's pod is replaced, as it would be if the new version needs more memory.
	c.collectPods(t, "rivers", "0")
	c.startPod(t, node, "quoth-rivers-0")
	c.startPod(t, node, "quoth-rivers-1")
	awaitLive(2, "Served")
	expectEqual(t, "the live versions", strings.Count(c.quoth(t, "list", "rivers", "--live", "--json"), "\n"), 1)
}

func (c *cluster) scheduledRunsKeepTheirGuardsAndNeverOverlap(t *testing.T) {
	source := c.provide(t, "hourly")
	c.create(t, publication("hourly", "partitions: 2, schedule: '@every 1s', options: {force: true}"))
	hourly := await(t, c, "hourly", func(p *quothv1.Publication) bool { return p.Status.Version == 1 })
	source.put(3, "shrunk")
	c.awaitEvent(t, hourly, corev1.EventTypeWarning, "BuildFailed")
	source.put(40, "second")
	await(t, c, "hourly", func(p *quothv1.Publication) bool { return p.Status.Version == 2 })

	// A run that outlasts the schedule's period stays the only one.
	source.gate.Lock()
	source.awaitReaders(t, 1)
	slow := get[quothv1.Publication](t, c, "hourly").Status.Run
	time.Sleep(3 * time.Second)
	expectEqual(t, "the run", get[quothv1.Publication](t, c, "hourly").Status.Run.Number, slow.Number)

	c.patch(t, hourly, "suspend: true")
	status := c.awaitPublication(t, "hourly", waiting, "Suspended").Status
	expectEqual(t, "the run's phase", status.Run.Phase, quothv1.PhaseInterrupted)
	source.awaitReaders(t, 0)
	expectEqual(t, "the logged versions", strings.Count(c.quoth(t, "list", "hourly", "--json"), "\n"), 2)
}

func (c *cluster) aSetIsBuiltUnderItsOwnKey(t *testing.T) {
	c.provide(t, "guests")
	folder := t.TempDir()
	public := strings.TrimSpace(c.quoth(t, "key", "new-oprf", folder))
	c.create(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: oprf}, stringData: {other.key: x, %s.key: %q}}", public, read(t, filepath.Join(folder, public+".key"))))
	spec := fmt.Sprintf("partitions: 2, workers: 2, options: {mode: set, batch: 16, key: [key]}, oprfKey: {secret: oprf, public: '%s'}", public)
	c.create(t, publication("guests", spec))
	guests := c.awaitPublication(t, "guests", ready, "Published")
	expect(t, c.quoth(t, "list", "guests", "--json"), public+".key")
	c.patch(t, guests, "revision: again")
	c.awaitPublication(t, "guests", ready, "Unchanged")

	c.provide(t, "strangers")
	c.create(t, publication("strangers", spec))
	c.awaitPublication(t, "strangers", stalled, "ForeignOPRFKey")
}

func (c *cluster) onlyAKeyForTheDatasetAloneSigns(t *testing.T) {
	c.provideSource(t, "lakes")
	c.provideKey(t, "lakes-key", "--dataset=lakes", "--dataset=seas")
	c.create(t, publication("lakes", "partitions: 1"))
	lakes := c.awaitPublication(t, "lakes", stalled, "NoGrant")
	expectEqual(t, "the Jobs", len(c.jobsOf(t, "lakes")), 0)

	c.provideKey(t, "lakes-own", "--dataset=lakes")
	c.provideKey(t, "lakes-all", "--all-datasets")
	c.create(t, `{apiVersion: v1, kind: Secret, metadata: {name: lakes-hsm}, stringData: {publisher.key: "quoth/v1/pkcs11-key\n"}}`)
	for secret, cause := range map[string]string{
		"lakes-key": "no live grant for lakes alone", "lakes-all": "no live grant for lakes alone",
		"lakes-hsm": "not a private key", "missing": "no such Secret",
	} {
		c.patch(t, lakes, "revision: changed, keySecret: "+secret)
		expect(t, message(c.awaitPublication(t, "lakes", stalled, "LoggingFailed").Status.Conditions), cause)
	}
	expectEqual(t, "the logged versions", c.quoth(t, "log", "show", "dataset/lakes"), "")
	c.patch(t, lakes, "keySecret: lakes-own")
	c.awaitPublication(t, "lakes", ready, "Published")
}

func (c *cluster) theStatusSaysWhyNoRunStarts(t *testing.T) {
	c.provide(t, "faulty")
	c.create(t, publication("faulty", "partitions: 1, options: {key: [nowhere]}"))
	faulty := c.awaitPublication(t, "faulty", stalled, "BuildFailed")
	expect(t, message(faulty.Status.Conditions), "nowhere")
	for spec, cause := range map[string]string{
		"schedule: often, timeZone: UTC":        "expected exactly 5 fields",
		"schedule: '0 0 30 2 *', timeZone: UTC": "never comes",
		"schedule: '@daily', timeZone: Mars":    "Mars",
	} {
		c.patch(t, faulty, spec)
		expect(t, message(c.awaitPublication(t, "faulty", stalled, "InvalidSchedule").Status.Conditions), cause)
	}
	c.patch(t, faulty, "schedule: '30 3 1 1 *', timeZone: Asia/Tokyo, options: null")
	next := c.awaitPublication(t, "faulty", ready, "Published").Status.NextRunTime
	expectEqual(t, "the next run", next.UTC().Format("Jan 2 15:04"), "Dec 31 18:30")

	c.create(t, publication("twin", "partitions: 1, dataset: faulty"))
	c.awaitPublication(t, "twin", stalled, "Duplicate")
}

func (c *cluster) theAPIServerRefusesBadPublications(t *testing.T) {
	c.create(t, publication("refused", "partitions: 2, suspend: true"))
	for spec, cause := range map[string]string{
		"partitions: 3":                        "spec.partitions",
		"workers: 3":                           "more workers than partitions",
		"keySecret: quoth-cluster-key":         "the chart's own",
		"source: {secret: quoth-store-token}":  "the chart's own",
		"source: {urls: [/etc/quoth-store]}":   "spec.source.urls[0]",
		"source: {urls: ['--config=s3://a/']}": "spec.source.urls[0]",
		"source: {urls: ['https://a.test/b']}": "spec.source.urls[0]",
		"options: {mode: circuit}":             "spec.options.mode",
		"options: {mode: set}":                 "needs both oprfKey",
		"schedule: 'TZ=UTC @daily'":            "timeZone",
		"scratch: '0'":                         "more than zero",
		"dataset: other":                       "dataset cannot change",
	} {
		expect(t, c.tryPatch(t, get[quothv1.Publication](t, c, "refused"), spec), cause)
	}
}

func (c *cluster) anAuthorNeedsARightToEachSecret(t *testing.T) {
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: team}"
	c.create(t, "{"+rbac+`, kind: Role, rules: [{apiGroups: [quoth.internal], resources: [publications], verbs: [create, update]},
		{apiGroups: [''], resources: [secrets], resourceNames: [own-key], verbs: [use]},
		{apiGroups: [''], resources: [secrets], resourceNames: [own-source], verbs: [get]}]}`)
	c.create(t, "{"+rbac+", kind: RoleBinding, roleRef: {kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team}]}")
	team, err := client.New(c.as("team"), client.Options{})
	check(t, err)
	team = client.NewNamespacedClient(team, namespace)
	own := publication("own", "partitions: 1, suspend: true")
	for field, manifest := range map[string]string{
		"keySecret":      strings.Replace(own, "own-key", "towns-key", 1),
		"source.secret":  strings.Replace(own, "own-source", "towns-source", 1),
		"oprfKey.secret": publication("own", "partitions: 1, options: {mode: set}, oprfKey: {secret: oprf, public: "+strings.Repeat("a", 64)+"}"),
	} {
		// The API server takes a moment to learn of a role, and of a policy's new kind.
		eventually(t, func() error {
			if err := team.Create(t.Context(), parse[unstructured.Unstructured](t, manifest), client.DryRunAll); !strings.Contains(fmt.Sprint(err), "spec."+field+" names") {
				return fmt.Errorf("another's %s gave %v", field, err) //nolint:errorlint // It may be nil.
			}
			return nil
		})
	}
	check(t, team.Create(t.Context(), parse[unstructured.Unstructured](t, own)))
	// Another source would be signed with the same key.
	towns := get[quothv1.Publication](t, c, "towns")
	towns.Spec.Source.Secret = "own-source"
	expect(t, team.Update(t.Context(), towns), "spec.keySecret names")
}

func publication(name, spec string) string {
	const manifest = "{apiVersion: quoth.internal/v1, kind: Publication, metadata: {name: %s}, " +
		"spec: {source: {urls: ['s3://exports/rows.csv'], secret: %[1]s-source}, keySecret: %[1]s-key, %s}}"
	return fmt.Sprintf(manifest, name, spec)
}

// provide makes what a Publication of this name needs.
func (c *cluster) provide(t *testing.T, name string) *bucket {
	c.provideKey(t, name+"-key", "--dataset="+name)
	return c.provideSource(t, name)
}

func (c *cluster) provideKey(t *testing.T, secret string, grant ...string) {
	file := filepath.Join(t.TempDir(), "key")
	public := strings.TrimSpace(c.quoth(t, "key", "new", file, "--name", strings.TrimSuffix(secret, "-key")))
	c.quoth(t, append([]string{"grant", "publisher", public}, grant...)...)
	c.create(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {publisher.key: %q}}", secret, read(t, file)))
}

func (c *cluster) provideSource(t *testing.T, name string) *bucket {
	source := newBucket(t)
	c.create(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s-source}, stringData: {AWS_ACCESS_KEY_ID: reader, AWS_SECRET_ACCESS_KEY: x, AWS_ENDPOINT: '%s'}}", name, source.url))
	return source
}

func (c *cluster) awaitPublication(t *testing.T, name string, wanted state, reason string) *quothv1.Publication {
	t.Helper()
	return await(t, c, name, func(p *quothv1.Publication) bool { return isIn(p, p.Status.Conditions, wanted, reason) })
}

// jobsOf lists the Jobs of a Publication's runs, the workers' first.
func (c *cluster) jobsOf(t *testing.T, name string) []batchv1.Job {
	var jobs batchv1.JobList
	check(t, c.List(t.Context(), &jobs, client.MatchingLabels{quothv1.PublicationLabel: name}))
	return jobs.Items
}

func secretsOf(job batchv1.Job) string {
	var names []string
	pod := job.Spec.Template.Spec
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
	}
	for _, variable := range pod.Containers[0].Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			names = append(names, from.SecretKeyRef.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}
