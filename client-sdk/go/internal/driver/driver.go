// Package driver does the I/O that the core asks for. It moves bytes and tells the time, and decides nothing.
package driver

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
)

const (
	// How often a waiting call is told whether bytes are moving.
	progressInterval = 200 * time.Millisecond
	// The other calls wait, which bounds memory.
	maxRunning = 32
)

var lastCall atomic.Uint64

// Driver drives the calls of one client.
type Driver struct {
	folder    string
	transport *http.Transport
	// Calls that only decrypt have given up their turn, but still hold memory.
	turns, unfinished slots
	// Under reuse_keys only. A connection or a TLS session links calls as surely as keys do.
	shared *connections
}

// New takes the folder that relative paths start from, and a transport to clone.
func New(folder string, transport *http.Transport, mayLinkCalls bool) *Driver {
	driver := &Driver{folder: folder, transport: transport, turns: make(slots, maxRunning), unfinished: make(slots, 2*maxRunning)}
	if mayLinkCalls {
		driver.shared = &connections{template: transport, isShared: true}
	}
	return driver
}

// Close closes the connections that are kept between calls.
func (d *Driver) Close() {
	if d.shared != nil {
		d.shared.close()
	}
}

func (d *Driver) connections() *connections {
	if d.shared != nil {
		return d.shared
	}
	return &connections{template: d.transport}
}

// One call under way.
type call struct {
	*Driver
	instance   *core.Instance
	id         uint64
	start      time.Time
	pool       *connections
	endTurn    func()
	actions    map[uint32]context.CancelFunc
	ended      chan outcome
	bytesMoved atomic.Int64
}

type outcome struct {
	action uint32
	event  core.Event
}

// Run returns how the request ended, as JSON. The request's timeout counts from start.
//
// The core keeps the deadline, since a call that has met a forgery must end with that error.
func (d *Driver) Run(ctx context.Context, instance *core.Instance, request []byte, start time.Time) ([]byte, error) {
	endTurn, err := d.turns.take(ctx)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	end, err := d.unfinished.take(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	c := &call{
		Driver: d, instance: instance, id: lastCall.Add(1), start: start, pool: d.connections(),
		actions: map[uint32]context.CancelFunc{}, ended: make(chan outcome), endTurn: endTurn,
	}
	defer c.finish()
	step, err := c.send(core.Command{Do: "start"}, request)
	for err == nil && step.Kind != "done" {
		if err = c.obey(ctx, step); err == nil {
			step, err = instance.Send(c.now, nil)
		}
	}
	return step.Bytes, err
}

func (c *call) obey(ctx context.Context, step core.Step) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	switch step.Kind {
	case "yield":
	case "wait":
		return c.wait(ctx, step.WaitLimit)
	case "cancel":
		c.abort(step.ID)
	case "disconnect":
		c.disconnect()
	default:
		c.begin(context.WithoutCancel(ctx), step)
	}
	return nil
}

func (c *call) begin(ctx context.Context, action core.Step) {
	ctx, c.actions[action.ID] = context.WithCancel(ctx)
	pool := c.pool
	go func() {
		var event core.Event
		if action.URL != "" {
			event = pool.send(ctx, action, &c.bytesMoved)
		} else {
			event = onFiles(c.folder, action)
		}
		select {
		case c.ended <- outcome{action.ID, event}:
		case <-ctx.Done():
		}
	}()
}

func (c *call) wait(ctx context.Context, limit *time.Duration) error {
	patience := progressInterval
	if limit != nil {
		patience = min(*limit, patience)
	}
	select {
	case ended := <-c.ended:
		c.abort(ended.action)
		_, err := c.send(core.Command{Do: "complete", Action: ended.action, Event: ended.event}, ended.event.Bytes)
		return err
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil
}

// The clock is read only once the instance is free, since the core pads some steps to a fixed time.
func (c *call) now() core.Command {
	now := time.Now()
	return core.Command{
		Do: "step", Call: c.id,
		UnixSeconds: now.Unix(), Elapsed: now.Sub(c.start), BytesMoved: c.bytesMoved.Swap(0),
	}
}

func (c *call) send(command core.Command, payload []byte) (core.Step, error) {
	command.Call = c.id
	return c.instance.Send(func() core.Command { return command }, payload)
}

func (c *call) abort(action uint32) {
	if cancel, isUnderWay := c.actions[action]; isUnderWay {
		cancel()
		delete(c.actions, action)
	}
}

// A call that waited for this one's turn until its end would show the server how long it took to find the records.
func (c *call) disconnect() {
	defer c.endTurn()
	if !c.pool.isShared {
		c.pool.close()
		c.pool = c.connections()
	}
}

func (c *call) finish() {
	for action := range c.actions {
		c.abort(action)
	}
	c.disconnect()
	// This fails only for an instance that has stopped, and so holds no call.
	_, _ = c.send(core.Command{Do: "drop"}, nil)
}
