package quoth

import (
	"errors"
	"testing"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
)

func TestAPanicInTheCoreEndsOnlyItsInstance(t *testing.T) {
	client, err := FromConfig("../conformance/host.toml")
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	instance, _ := client.instances.borrow()
	client.instances.giveBack(instance)

	// The core panics at a step of a call that was never started.
	_, err = instance.Send(func() core.Command { return core.Command{Do: "step"} }, nil)
	if !errors.Is(err, core.ErrStopped) || !instance.IsStopped() {
		t.Fatalf("the instance goes on after %v", err)
	}
	key, err := client.Normalize(t.Context(), "email/v1", "Ann@Example.org")
	if string(key) != "ann@example.org" {
		t.Fatalf("the client does not go on: %v", err)
	}
}
