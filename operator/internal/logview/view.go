// Package logview shows the controllers what the log says. The CLI does all the checking.
package logview

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	pollInterval   = 2 * time.Second
	commandTimeout = time.Minute
)

// View follows the log. While that cannot be read, it keeps what it saw last.
type View struct {
	// Changes has a message whenever the snapshot is a new one.
	Changes chan event.TypedGenericEvent[struct{}]
	latest  atomic.Pointer[reading]
}

type reading struct {
	snapshot *Snapshot
	err      error
}

// New has read nothing yet.
func New() *View {
	view := &View{Changes: make(chan event.TypedGenericEvent[struct{}], 1)}
	view.latest.Store(&reading{err: errors.New("it has not been read yet")})
	return view
}

// Latest is nil until the log has been read once. The error is that of the last try.
func (v *View) Latest() (*Snapshot, error) {
	latest := v.latest.Load()
	return latest.snapshot, latest.err
}

// Start polls until the context ends.
func (v *View) Start(ctx context.Context) error {
	for {
		before := v.latest.Load()
		snapshot, err := read(ctx)
		if err != nil {
			if fmt.Sprint(before.err) != err.Error() && ctx.Err() == nil {
				log.FromContext(ctx).Info("cannot read the log", "cause", err.Error())
			}
			snapshot = before.snapshot
		}
		v.latest.Store(&reading{snapshot, err})
		if !reflect.DeepEqual(snapshot, before.snapshot) {
			select {
			case v.Changes <- event.TypedGenericEvent[struct{}]{}:
			default:
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
	}
}

func read(ctx context.Context) (*Snapshot, error) {
	listings, err := ask[Listing](ctx, "log", "status")
	if err != nil {
		return nil, err
	}
	versions, err := ask[Version](ctx, "list", "--live")
	slices.Reverse(versions)
	return &Snapshot{listings, versions}, err
}

// ask runs a command that prints one JSON object a line.
func ask[T any](ctx context.Context, arguments ...string) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, settings.CLI, append(arguments, "--json", "--config", settings.ClientConfig)...).Output()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && len(exit.Stderr) > 0 {
		return nil, errors.New(strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		return nil, err
	}
	var lines []T
	for line := range bytes.Lines(output) {
		var parsed T
		if err := json.Unmarshal(line, &parsed); err != nil {
			return nil, fmt.Errorf("quoth %s: %w", arguments[0], err)
		}
		lines = append(lines, parsed)
	}
	return lines, nil
}
