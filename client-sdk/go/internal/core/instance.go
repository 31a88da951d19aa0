// Package core runs the client's core, which makes every check, as a WebAssembly module.
package core

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// In a checkout, `make go-sdk` builds this file from client-sdk/wasi.
//
//go:embed quoth.wasm
var module []byte

// ErrStopped means that the core panicked or ran out of memory. Its instance is then of no more use.
var ErrStopped = errors.New("the client's core stopped")

type program struct {
	engine   wazero.Runtime
	compiled wazero.CompiledModule
}

var compile = sync.OnceValues(func() (program, error) {
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	engine := wazero.NewRuntime(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, engine)
	compiled, err := engine.CompileModule(ctx, module)
	return program{engine, compiled}, err
})

// Instance is one copy of the module, with a memory of its own. It takes one message at a time.
type Instance struct {
	turn       sync.Mutex
	module     api.Module
	inbox, run api.Function
}

// New compiles the module if this process has not yet done so.
func New() (*Instance, error) {
	program, err := compile()
	if err != nil {
		return nil, err
	}
	// Keys come from this source, and wazero's own is a fixed sequence.
	config := wazero.NewModuleConfig().WithName("").WithRandSource(rand.Reader)
	module, err := program.engine.InstantiateModule(context.Background(), program.compiled, config)
	if err != nil {
		return nil, err
	}
	return &Instance{module: module, inbox: module.ExportedFunction("inbox"), run: module.ExportedFunction("run")}, nil
}

// IsStopped reports whether the instance has failed or was closed.
func (i *Instance) IsStopped() bool {
	return i.module.IsClosed()
}

// Close lets go of the instance's memory, once any message under way is answered.
func (i *Instance) Close() {
	i.turn.Lock()
	defer i.turn.Unlock()
	_ = i.module.Close(context.Background())
}

// Send gives the core a command and its bytes, and returns the reply. The command is made once it is its turn.
func (i *Instance) Send(command func() Command, payload []byte) (Step, error) {
	i.turn.Lock()
	defer i.turn.Unlock()
	if i.IsStopped() {
		return Step{}, ErrStopped
	}
	line, err := json.Marshal(command())
	if err != nil {
		return Step{}, err
	}
	reply, err := i.exchange(append(line, '\n'), payload)
	if err != nil {
		_ = i.module.Close(context.Background())
		return Step{}, fmt.Errorf("%w: %w", ErrStopped, err)
	}
	if len(reply) == 0 {
		return Step{}, nil
	}
	line, payload, _ = bytes.Cut(reply, []byte{'\n'})
	step := Step{Bytes: bytes.Clone(payload)}
	return step, json.Unmarshal(line, &step)
}

// The result is a view of the module's memory, which holds until the next message.
func (i *Instance) exchange(line, payload []byte) ([]byte, error) {
	ctx, length := context.Background(), len(line)+len(payload)
	address, err := i.inbox.Call(ctx, uint64(length))
	if err != nil {
		return nil, err
	}
	inbox, _ := i.module.Memory().Read(uint32(address[0]), uint32(length))
	copy(inbox[copy(inbox, line):], payload)
	place, err := i.run.Call(ctx)
	if err != nil {
		return nil, err
	}
	reply, _ := i.module.Memory().Read(uint32(place[0]>>32), uint32(place[0]))
	return reply, nil
}
