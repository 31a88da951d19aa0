// Package logview tells the reconcilers what the log says. It runs the CLI, which verifies the log.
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
)

const commandTimeout = time.Minute

// View polls the log. While the log cannot be read, the view keeps its last snapshot.
type View struct {
	subscribers []chan event.TypedGenericEvent[struct{}]
	cli, config string
	interval    time.Duration
	latest      atomic.Pointer[reading]
}

type reading struct {
	snapshot *Snapshot
	err      error
}

// New takes the paths of `quoth` and of its configuration. The view reads nothing until it is started.
func New(cli, config string, interval time.Duration) *View {
	view := &View{cli: cli, config: config, interval: interval}
	view.latest.Store(&reading{err: errors.New("it has not been read yet")})
	return view
}

// Subscribe returns a channel that gets a message whenever the snapshot changes. It must be called before Start.
func (v *View) Subscribe() <-chan event.TypedGenericEvent[struct{}] {
	changes := make(chan event.TypedGenericEvent[struct{}], 1)
	v.subscribers = append(v.subscribers, changes)
	return changes
}

// Latest returns a nil snapshot until the log has been read once. The error comes from the last attempt.
func (v *View) Latest() (*Snapshot, error) {
	latest := v.latest.Load()
	return latest.snapshot, latest.err
}

// Start polls until the context ends.
func (v *View) Start(ctx context.Context) error {
	for {
		before := v.latest.Load()
		snapshot, err := v.Read(ctx)
		if err != nil {
			if fmt.Sprint(before.err) != err.Error() && ctx.Err() == nil {
				log.FromContext(ctx).Info("cannot read the log", "cause", err.Error())
			}
			snapshot = before.snapshot
		}
		v.latest.Store(&reading{snapshot, err})
		if !reflect.DeepEqual(snapshot, before.snapshot) {
			for _, changes := range v.subscribers {
				select {
				case changes <- event.TypedGenericEvent[struct{}]{}:
				default:
				}
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(v.interval):
		}
	}
}

// Read reads the log once.
func (v *View) Read(ctx context.Context) (*Snapshot, error) {
	listings, err := runCLI[Listing](ctx, v, "log", "status")
	if err != nil {
		return nil, err
	}
	versions, err := runCLI[Version](ctx, v, "list", "--live")
	slices.Reverse(versions)
	return &Snapshot{listings, versions}, err
}

// runCLI runs a command that prints one JSON object a line.
func runCLI[T any](ctx context.Context, v *View, arguments ...string) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, v.cli, append(arguments, "--json", "--config", v.config)...).Output()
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
