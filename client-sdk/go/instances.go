package quoth

import (
	"errors"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
)

var (
	errClosed  = blame(ErrBadInput, errors.New("the client is closed"))
	errStopped = blame(ErrUnverified, errors.New("a check failed earlier, so the client is stopped until keys are rotated"))
)

// The copies of the core that a client runs. Each uses one processor, and takes any number of calls.
type instances struct {
	settings []byte
	// A forgery must stop its dataset for every call, so keys that are reused live in one instance.
	reuseKeys bool
	// Since keys were last rotated. A new instance would not know which datasets the old one had stopped.
	hasFailedCheck atomic.Bool

	mutex sync.Mutex
	// How many calls each has under way. It is nil once the client is closed.
	calls map[*core.Instance]int
}

// The settings that a driver must know.
type opened struct {
	CAFile    *string `json:"ca_file"`
	ReuseKeys bool    `json:"reuse_keys"`
}

func open(settings []byte) (*core.Instance, opened, error) {
	var found opened
	instance, err := core.New()
	if err != nil {
		return nil, found, blame(ErrUnavailable, err)
	}
	step, err := instance.Send(func() core.Command { return core.Command{Do: "open"} }, settings)
	if err == nil {
		err = decode(step.Bytes, &found)
	} else {
		err = blame(ErrUnavailable, err)
	}
	if err != nil {
		instance.Close()
	}
	return instance, found, err
}

// This gives the least busy instance, or a new one if all are busy and there is room.
func (p *instances) borrow() (*core.Instance, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.calls == nil {
		return nil, errClosed
	}
	maps.DeleteFunc(p.calls, func(instance *core.Instance, _ int) bool { return instance.IsStopped() })
	var idlest *core.Instance
	for instance, calls := range p.calls {
		if idlest == nil || calls < p.calls[idlest] {
			idlest = instance
		}
	}
	if idlest == nil && p.reuseKeys && p.hasFailedCheck.Load() {
		return nil, errStopped
	}
	if idlest == nil || !p.reuseKeys && p.calls[idlest] > 0 && len(p.calls) < runtime.GOMAXPROCS(0) {
		var err error
		if idlest, _, err = open(p.settings); err != nil {
			return nil, err
		}
	}
	p.calls[idlest]++
	return idlest, nil
}

func (p *instances) giveBack(instance *core.Instance) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.calls[instance] > 0 {
		p.calls[instance]--
	}
}

func (p *instances) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for instance := range p.calls {
		instance.Close()
	}
	p.calls = nil
}
