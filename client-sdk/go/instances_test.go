package quoth

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
)

func forgedClient(t *testing.T, name string) *Client {
	client, err := FromConfig(filepath.Join(os.Getenv("QUOTH_TESTBED"), name+".toml"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	if _, err := client.Get(t.Context(), "records", "0"); !errors.Is(err, ErrUnverified) {
		t.Fatalf("the forgery gave %v", err)
	}
	return client
}

// The core panics at a step of a call that was never started.
func causePanic(t *testing.T, client *Client) {
	instance, _ := client.instances.borrow()
	client.instances.giveBack(instance)
	_, err := instance.Send(func() core.Command { return core.Command{Do: "step"} }, nil)
	if !errors.Is(err, core.ErrStopped) || !instance.IsStopped() {
		t.Fatalf("the instance goes on after %v", err)
	}
}

func TestAPanicInTheCoreEndsOnlyItsInstance(t *testing.T) {
	client := forgedClient(t, "forged")
	causePanic(t, client)
	if _, err := client.Get(t.Context(), "records", "599"); err != nil {
		t.Fatalf("the client does not go on: %v", err)
	}
}

func TestAPanicDoesNotResumeWhatAForgeryStopped(t *testing.T) {
	client := forgedClient(t, "forged-reusing")
	causePanic(t, client)
	_, before := client.Get(t.Context(), "records", "599")
	rotating := client.RotateKeys(t.Context())
	_, after := client.Get(t.Context(), "records", "599")
	if !errors.Is(before, ErrUnverified) || errors.Join(rotating, after) != nil {
		t.Fatalf("got %v, %v and %v", before, rotating, after)
	}
}
