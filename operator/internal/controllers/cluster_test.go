//go:build envtest

package controllers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/testr"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/cloud"
	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	namespace    = "quoth"
	pollInterval = 250 * time.Millisecond
	waitTimeout  = time.Minute

	publicationsDefinition = "charts/operator/crds/quoth.internal_publications.yaml"
)

// TestMain moves to the repository's root, where the chart and bin/ are.
func TestMain(m *testing.M) {
	// Each manager logs to its own test.
	runtimelog.SetLogger(logr.Discard())
	if err := errors.Join(os.Chdir("../../.."), quothv1.AddToScheme(scheme.Scheme)); err != nil {
		log.Fatal(err)
	}
	if said, err := exec.CommandContext(context.Background(), "scripts/fresh-bin.sh", "check").CombinedOutput(); err != nil {
		log.Fatalf("%v: %s", err, said)
	}
	defer standInForAWS()()
	m.Run()
}

// cluster is a real API server with the chart's CRDs, roles and admission policies, a log in a folder,
// and the operator, which runs under its own service account with the settings that the chart gives it.
type cluster struct {
	// Client has an administrator's rights.
	client.Client
	admin    *rest.Config
	settings *settings.Settings
	keylime  *keylimeStandIn
	// dir holds the keys, the log and the shards. enrolment holds the files of the ConfigMap quoth-enrolment.
	dir, enrolment string
	// processes maps the name of a Publication's pod to its process.
	processes sync.Map
	// stopOperator returns once the operator has stopped.
	stopOperator func()
}

// newCluster takes the chart's values, as for `helm --set`.
func newCluster(t *testing.T, values ...string) *cluster {
	c := &cluster{dir: t.TempDir(), enrolment: t.TempDir(), keylime: newKeylime(t)}
	run(t, "bin/quoth", "init", "--dir", c.dir, "--origin=quoth.invalid/test", "--level=dev")
	// The operator knows its own entries by this key's name.
	key, config := filepath.Join(c.dir, "keys/cluster.key"), filepath.Join(c.dir, "quoth.toml")
	c.quoth(t, "grant", "platform", strings.TrimSpace(c.quoth(t, "key", "new", key, "--name=cluster")))
	write(t, config, strings.Replace(read(t, config), "platform.key", "cluster.key", 1))
	c.makeTPMMaker(t)

	// As after a `helm upgrade` alone, the operator starts without the definition of Publications.
	definitions, _ := filepath.Glob("charts/operator/crds/*.yaml")
	environment := &envtest.Environment{
		CRDDirectoryPaths:        slices.DeleteFunc(definitions, func(path string) bool { return path == publicationsDefinition }),
		BinaryAssetsDirectory:    ".tools/envtest/bin",
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: waitTimeout,
	}
	environment.ControlPlane.GetAPIServer().Configure().Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	var err error
	c.admin, err = environment.Start()
	t.Cleanup(func() { check(t, environment.Stop()) })
	check(t, err)
	c.Client, err = client.New(c.admin, client.Options{})
	check(t, err)

	c.installChart(t, values)
	c.startOperator(t)
	inBackground(t, c.runJobs)
	return c
}

// render gives the objects of one of the chart's templates.
func (c *cluster) render(t *testing.T, template string, values ...string) []string {
	arguments := []string{
		"template", "quoth", ".", "--namespace", namespace, "--show-only=templates/" + template + ".yaml",
		"--set=gateway.tlsSecret=tls,global.control.nodeSelector.pool=control,global.image.prefix=registry.invalid",
		"--set-file=global.tpm.ekRoots=" + filepath.Join(c.enrolment, "ek-roots"),
		"--set=global.store.bundled=false,global.store.url=" + storeURL + ",global.networkPolicy.enabled=false",
		"--set=global.keylime.bundled=false,global.keylime.verifier=" + c.keylime.url,
		"--set-file=global.keylime.authority=" + filepath.Join(c.keylime.folder, "ca.crt"),
	}
	for _, value := range values {
		arguments = append(arguments, "--set="+value)
	}
	return strings.Split(strings.TrimPrefix(run(t, ".tools/helm/bin/helm", arguments...), "---\n"), "\n---\n")
}

func (c *cluster) installChart(t *testing.T, values []string) {
	c.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: quoth, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	c.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: quoth-node}}")
	for _, document := range c.render(t, "operator/*", values...) {
		c.create(t, document)
	}
	var err error
	text := get[corev1.ConfigMap](t, c, "quoth-operator").Data["settings.yaml"]
	c.settings, err = settings.Load(write(t, filepath.Join(t.TempDir(), "settings.yaml"), text))
	check(t, err)
}

func (c *cluster) as(serviceAccount string) *rest.Config {
	config := rest.CopyConfig(c.admin)
	config.Impersonate.UserName = "system:serviceaccount:quoth:" + serviceAccount
	return config
}

func (c *cluster) startOperator(t *testing.T) {
	verifier, err := keylime.New(c.settings.Nodes.Verifier, c.keylime.folder)
	check(t, err)
	clouds := cloud.New()
	clouds.RetryAfter = pollInterval
	mgr, err := manager.New(c.as("quoth-operator"), manager.Options{
		Cache:      Cache(c.settings),
		Logger:     testr.New(t),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	check(t, err)
	check(t, Register(mgr, Options{
		Settings: c.settings, Keylime: verifier, Clouds: clouds, Programs: "bin",
		Log:         logview.New("bin/quoth", filepath.Join(c.dir, "quoth.toml"), pollInterval),
		PodInterval: pollInterval, KeylimeInterval: pollInterval,
	}))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	c.stopOperator = func() { stop(); <-stopped }
	inBackground(t, func(context.Context) error {
		defer close(stopped)
		return mgr.Start(ctx)
	})
}

// quoth runs the CLI with the administrator's keys.
func (c *cluster) quoth(t *testing.T, arguments ...string) string {
	t.Helper()
	return run(t, "bin/quoth", append(arguments, "--config", filepath.Join(c.dir, "quoth.toml"))...)
}

func parse[T any](t *testing.T, manifest string) *T {
	t.Helper()
	object := new(T)
	check(t, yaml.Unmarshal([]byte(manifest), object))
	return object
}

func (c *cluster) tryCreate(t *testing.T, manifest string) error {
	t.Helper()
	object := parse[unstructured.Unstructured](t, manifest)
	if object.GetNamespace() == "" {
		object.SetNamespace(namespace)
	}
	return c.Create(t.Context(), object)
}

func (c *cluster) create(t *testing.T, manifest string) {
	t.Helper()
	check(t, c.tryCreate(t, manifest))
}

// tryPatch merges fields, given in YAML, into an object's spec.
func (c *cluster) tryPatch(t *testing.T, object client.Object, fields string) error {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: {" + fields + "}"))
	check(t, err)
	return c.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch))
}

func (c *cluster) patch(t *testing.T, object client.Object, fields string) {
	t.Helper()
	check(t, c.tryPatch(t, object, fields))
}

type pointerTo[T any] interface {
	*T
	client.Object
}

// get waits for an object to exist.
func get[T any, P pointerTo[T]](t *testing.T, c *cluster, name string) P {
	t.Helper()
	return await(t, c, name, func(P) bool { return true })
}

// await waits for an object to exist and to meet a condition.
func await[T any, P pointerTo[T]](t *testing.T, c *cluster, name string, isMet func(P) bool) (object P) {
	t.Helper()
	eventually(t, func() error {
		object = new(T)
		if err := c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil || isMet(object) {
			return err
		}
		object.SetManagedFields(nil)
		text, _ := yaml.Marshal(object)
		return fmt.Errorf("the object is still:\n%s", text)
	})
	return object
}

// state is what an object's conditions should say.
type state int

const (
	ready state = iota
	waiting
	stalled
)

// isIn reports whether the conditions are about the object's current spec, and give this state and reason.
func isIn(object client.Object, conditions []metav1.Condition, wanted state, reason string) bool {
	found := meta.FindStatusCondition(conditions, progress.ConditionReady)
	return found != nil && found.Reason == reason && found.ObservedGeneration == object.GetGeneration() &&
		(found.Status == metav1.ConditionTrue) == (wanted == ready) &&
		meta.IsStatusConditionTrue(conditions, progress.ConditionStalled) == (wanted == stalled)
}

func message(conditions []metav1.Condition) string {
	return meta.FindStatusCondition(conditions, progress.ConditionReady).Message
}

func (c *cluster) awaitEvent(t *testing.T, object client.Object, kind, reason string) {
	t.Helper()
	eventually(t, func() error {
		var events eventsv1.EventList
		check(t, c.List(t.Context(), &events))
		if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool {
			return e.Regarding.UID == object.GetUID() && e.Type == kind && e.Reason == reason
		}) {
			return fmt.Errorf("%s has no %s event for %s", object.GetName(), kind, reason)
		}
		return nil
	})
}

// inParallel runs subtests side by side. They share a cluster, so each uses names of its own.
func inParallel(t *testing.T, tests map[string]func(*testing.T)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// inBackground runs a task until the test has ended.
func inBackground(t *testing.T, task func(context.Context) error) {
	outcome := make(chan error)
	go func() { outcome <- task(t.Context()) }()
	t.Cleanup(func() { check(t, <-outcome) })
}

func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(100 * time.Millisecond) {
		if err := attempt(); err == nil || time.Now().After(deadline) {
			check(t, err)
			return
		}
	}
}

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, &stderr)
	}
	return string(output)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, found any, wanted string) {
	t.Helper()
	if text := fmt.Sprint(found); !strings.Contains(text, wanted) {
		t.Fatalf("expected %q in: %s", wanted, text)
	}
}

func expectEqual[T comparable](t *testing.T, what string, found, wanted T) {
	t.Helper()
	if found != wanted {
		t.Fatalf("%s: expected %v, found %v", what, wanted, found)
	}
}
