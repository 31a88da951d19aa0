//go:build cluster

package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const waitTimeout = 4 * time.Minute

// try gives standard output, and an error that holds standard error.
func try(input, program string, arguments ...string) (string, error) {
	command := exec.Command(program, arguments...)
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %.200s: %w: %s", program, strings.Join(arguments, " "), err, &complaints)
	}
	return string(output), err
}

func tryKubectl(input string, arguments ...string) (string, error) {
	return try(input, "kubectl", append([]string{"--namespace=quoth"}, arguments...)...)
}

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	output, err := try("", program, arguments...)
	check(t, err)
	return output
}

func kubectl(t *testing.T, arguments ...string) string {
	t.Helper()
	return run(t, "kubectl", append([]string{"--namespace=quoth"}, arguments...)...)
}

// fields gives the words of a JSONPath over what `kubectl get` finds.
func fields(t *testing.T, path string, what ...string) []string {
	t.Helper()
	return strings.Fields(kubectl(t, append([]string{"get", "--output=jsonpath=" + path}, what...)...))
}

func apply(t *testing.T, manifest string) {
	t.Helper()
	_, err := tryKubectl(manifest, "apply", "--filename=-")
	check(t, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, text, wanted string) {
	t.Helper()
	if !strings.Contains(text, wanted) {
		t.Fatalf("expected %q in: %s", wanted, text)
	}
}

func expectRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it succeeded, and should have failed with %q", cause)
	}
	expect(t, err.Error(), cause)
}

func exitCode(err error) int {
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode()
	}
	return 0
}

func eventually(t *testing.T, holds func() error) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(500 * time.Millisecond) {
		if err := holds(); err == nil || time.Now().After(deadline) {
			check(t, err)
			return
		}
	}
}

// await waits until a JSONPath over what `kubectl get` finds gives this text.
func await(t *testing.T, path, wanted string, what ...string) {
	t.Helper()
	eventually(t, func() error {
		found, err := tryKubectl("", append([]string{"get", "--output=jsonpath=" + path}, what...)...)
		if err == nil && found != wanted {
			err = fmt.Errorf("%s of %v is %q, not %q", path, what, found, wanted)
		}
		return err
	})
}

const readyCondition = `{.status.conditions[?(@.type=="Ready")]`

// awaitReason waits for the reason of an object's Ready condition, and returns the condition's message.
func awaitReason(t *testing.T, object, reason string) string {
	t.Helper()
	await(t, readyCondition+".reason}", reason, object)
	return kubectl(t, "get", object, "--output=jsonpath="+readyCondition+".message}")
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
