package core

import "time"

// Command is a message to the core. client-sdk/wasi/src/messages.rs says which fields each one has.
type Command struct {
	Do          string        `json:"do"`
	Call        uint64        `json:"call"`
	UnixSeconds int64         `json:"unix_seconds"`
	Elapsed     time.Duration `json:"elapsed_ns"`
	BytesMoved  int64         `json:"bytes_moved"`
	Action      uint32        `json:"action"`
	Event       Event         `json:"event,omitzero"`
}

// Event is how an action ended.
type Event struct {
	Kind    string      `json:"kind"`
	Status  int         `json:"status,omitempty"`
	Headers [][2]string `json:"headers,omitempty"`
	Cause   string      `json:"cause"`
	Bytes   []byte      `json:"-"`
}

// Step is what the core wants done next. Its kind is done, wait, yield, cancel, disconnect, or an action's.
type Step struct {
	Kind string `json:"kind"`
	ID   uint32 `json:"id"`
	// Bytes is a request's body, a state to save, or the call's result.
	Bytes []byte `json:"-"`
	// WaitLimit is nil if the wait has no limit.
	WaitLimit *time.Duration `json:"limit_ns"`
	// Limit is the most bytes that the core accepts. One more is enough to read.
	Limit int64 `json:"limit"`

	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	IsPost  bool              `json:"is_post"`
	// When Pool changes, the connections so far must not be used again.
	Pool uint32 `json:"pool"`

	Path string `json:"path"`
	// Folder is nil for the user's state folder.
	Folder *string `json:"folder"`
	// Known is how the state began when it was last seen. It is empty if there was none.
	Known []byte `json:"known"`
}
