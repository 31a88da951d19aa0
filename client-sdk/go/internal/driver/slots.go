package driver

import (
	"context"
	"sync"
)

// A limit on the calls that do something at once.
type slots chan struct{}

// The function frees the slot, and may be called more than once.
func (s slots) take(ctx context.Context) (func(), error) {
	select {
	case s <- struct{}{}:
		return sync.OnceFunc(func() { <-s }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
