// Command rules-oracle gives the log server's verdicts to merkle-commit/tests/parity, which compares
// them with those of the Rust rules. It answers each line of its input with one line.
//
//	start ORIGIN ROOT-KEY BUDGET-ENTRIES BUDGET-BYTES LOG-ENTRIES LOG-BYTES
//	admit UNIX-TIME HEX-ENTRY    as a submission
//	replay HEX-ENTRY             as an entry that the log holds already
//	state                        the state root
//	restart                      carries on from a snapshot, as a witness does
package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

// A refusal that is not listed here is reported as "refused".
var refusalNames = map[error]string{
	rules.ErrGrantExpired:    "expired",
	rules.ErrPadded:          "padded",
	rules.ErrUnknownManifest: "unknown-manifest",
	rules.ErrRepeated:        "repeated",
	rules.ErrBudgetSpent:     "spent",
	rules.ErrFull:            "full",
}

type oracle struct {
	replay *state.Replay
	empty  func() *state.Replay
}

func main() {
	var o oracle
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 4*rules.MaxEntryBytes)
	for lines.Scan() {
		answer, err := o.answer(lines.Text())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(answer)
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

func (o *oracle) answer(line string) (string, error) {
	var signed []byte
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "start":
		return "ok", o.start(rest)
	case "admit":
		var now int64
		if _, err := fmt.Sscanf(rest, "%d %x", &now, &signed); err != nil {
			return "", err
		}
		change, refusal := o.replay.Registry.Admit(signed, time.Unix(now, 0))
		return o.apply(signed, change, refusal), nil
	case "replay":
		if _, err := fmt.Sscanf(rest, "%x", &signed); err != nil {
			return "", err
		}
		change, refusal := o.replay.Registry.Check(signed)
		return o.apply(signed, change, refusal), nil
	case "state":
		return fmt.Sprintf("%x", o.replay.Commit(state.NoFiles{}).StateRoot), nil
	case "restart":
		var snapshot bytes.Buffer
		err := o.replay.Save(&snapshot)
		o.replay = o.empty()
		return "ok", errors.Join(err, o.replay.Load(bytes.NewReader(snapshot.Bytes()), int64(snapshot.Len())))
	default:
		return "", fmt.Errorf("%q is no request", verb)
	}
}

func (o *oracle) start(settings string) error {
	var origin, rootKey string
	var budget, whole rules.Room
	if _, err := fmt.Sscan(settings, &origin, &rootKey, &budget.Entries, &budget.Bytes, &whole.Entries, &whole.Bytes); err != nil {
		return err
	}
	root, err := keys.ParsePublic(rootKey, keys.Note)
	o.empty = func() *state.Replay { return state.NewReplay(origin, root, rules.Limits{Budget: budget, Log: whole}) }
	o.replay = o.empty()
	return err
}

// apply logs an entry that passed. Its answer is a word, and then the cause of any refusal.
func (o *oracle) apply(signed []byte, change rules.Change, refusal error) string {
	if refusal == nil {
		o.replay.Apply(signed, change)
		if !change.Honoured() {
			return "skipped"
		}
		return "ok"
	}
	for objection, word := range refusalNames {
		if errors.Is(refusal, objection) {
			return fmt.Sprintf("%s %q", word, refusal)
		}
	}
	return fmt.Sprintf("refused %q", refusal)
}
