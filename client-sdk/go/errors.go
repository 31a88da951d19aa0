package quoth

import (
	"errors"
	"time"
)

// Every error of a call matches one of the first three with [errors.Is], unless the call's context was
// cancelled. An absent key is a result, and no error.
var (
	// ErrBadInput is the caller's fault: fix the configuration, the token or the arguments.
	ErrBadInput = errors.New("bad input")
	// ErrUnavailable means that no answer came. Trying again later is safe.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnverified means that a check failed. Do not try again, and do not tell the server.
	ErrUnverified = errors.New("verification failed")
	// ErrQuotaSpent comes with ErrUnavailable if a set's quota has no room. See [Error.ResetsAt].
	ErrQuotaSpent = errors.New("the quota is spent")
)

// Error has a failure's details, for [errors.As]. Its message holds no key and no result.
type Error struct {
	// Check is the short name of the check that failed, such as "transcript".
	Check string
	// ResetsAt is when a spent quota resets. It is the server's own word.
	ResetsAt time.Time
	// Bundle is the evidence, if [Save] was given and a node signed a forgery.
	Bundle []byte

	message string
	causes  []error
}

func (e *Error) Error() string { return "quoth: " + e.message }

// Unwrap gives the error's class, and any cause outside this package.
func (e *Error) Unwrap() []error { return e.causes }

func blame(class, cause error) *Error {
	return &Error{message: cause.Error(), causes: []error{class, cause}}
}

// An error as the core writes it.
type failure struct {
	Kind     string `json:"kind"`
	Message  string `json:"message"`
	Check    string `json:"check"`
	ResetsAt *int64 `json:"resets_at"`
	Bundle   []byte `json:"bundle"`
}

var classes = map[string]error{"bad-input": ErrBadInput, "unavailable": ErrUnavailable, "unverified": ErrUnverified}

func (f *failure) asError() *Error {
	err := &Error{Check: f.Check, Bundle: f.Bundle, message: f.Message, causes: []error{classes[f.Kind]}}
	if f.ResetsAt != nil {
		err.ResetsAt, err.causes = time.Unix(*f.ResetsAt, 0), append(err.causes, ErrQuotaSpent)
	}
	return err
}
