package rules

import (
	"errors"
	"fmt"
)

// These are the reasons for which an entry may not fit.
var (
	ErrBudgetSpent = errors.New("has spent its budget in the log")
	ErrFull        = errors.New("the log is nearly as large as clients replay, and keeps the rest for revocations; start a new log with `quoth init`")
)

const (
	// A key's revocations may overdraw its budget by one part in this many.
	overdraftShare = 16
	// One part in this many of the log is kept for root's revocations. As much again is kept for
	// root's other entries and other keys' revocations.
	reserveShare = 32
)

// Room is an amount of the log, in entries and in the bytes that they take in bundles.
type Room struct{ Entries, Bytes int64 }

// Limits say what a grant lets its key add, and the most that a new client replays.
type Limits struct{ Budget, Log Room }

// DefaultLimits are those of every Quoth writer.
var DefaultLimits = Limits{Budget: Room{100_000, 64 << 20}, Log: Room{1 << 22, 512 << 20}}

// accounts track the room that is used and left. They depend only on the entries, so they are the same after a restart or a restore.
type accounts struct {
	Limits
	used Room
	// left maps a key's label to the rest of its budget, which is negative once overdrawn.
	left map[string]Room
}

// checkRoom fails unless both the log and the payer's budget have room. The payer "" is root, who needs no budget.
func (a *accounts) checkRoom(cost Room, payer string, revokes bool) error {
	free, reserve := a.Log.minus(a.used), a.Log.share(reserveShare)
	var fits bool
	switch byRoot := payer == ""; {
	case byRoot && revokes:
		// Running clients fetch only what is new, so root's revocation reaches them even past the limit on bytes.
		fits = free.Entries > 0
	case byRoot || revokes:
		fits = free.minus(reserve).holds(cost)
	default:
		fits = free.minus(reserve).minus(reserve).holds(cost)
	}
	if !fits {
		return ErrFull
	}
	left := a.left[payer]
	if revokes {
		left = left.plus(a.Budget.share(overdraftShare))
	}
	if payer != "" && !left.holds(cost) {
		return fmt.Errorf("the key %[1]s %[2]w; root can add one with `quoth grant budget %[1]s`, "+
			"or should revoke the key if `quoth log show` lists entries that nobody expected", payer, ErrBudgetSpent)
	}
	return nil
}

func (a *accounts) charge(payer string, cost Room) {
	a.used = a.used.plus(cost)
	if payer != "" {
		a.left[payer] = a.left[payer].minus(cost)
	}
}

// grant refills a key's budget. Repeating the current grant adds a whole extra budget instead. This is
// signalled by repetition because a new field in a grant would stop every client that does not know it.
func (a *accounts) grant(label string, isRepeated bool) {
	if isRepeated {
		a.left[label] = a.left[label].atLeast(Room{}).plus(a.Budget)
	} else {
		a.left[label] = a.left[label].atLeast(a.Budget)
	}
}

func roomFor(signed []byte) Room { return Room{1, int64(LengthBytes + len(signed))} }

func (r Room) plus(other Room) Room   { return Room{r.Entries + other.Entries, r.Bytes + other.Bytes} }
func (r Room) minus(other Room) Room  { return Room{r.Entries - other.Entries, r.Bytes - other.Bytes} }
func (r Room) share(parts int64) Room { return Room{r.Entries / parts, r.Bytes / parts} }
func (r Room) holds(other Room) bool  { return r.Entries >= other.Entries && r.Bytes >= other.Bytes }

func (r Room) atLeast(other Room) Room {
	return Room{max(r.Entries, other.Entries), max(r.Bytes, other.Bytes)}
}
