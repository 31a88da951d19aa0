// Command rules-oracle gives the log server's verdicts to merkle-commit/tests/parity, which compares
// them with those of the Rust rules. It answers each line of its input with one line.
//
//	start ORIGIN ROOT-KEY BUDGET-ENTRIES BUDGET-BYTES LOG-ENTRIES LOG-BYTES
//	admit UNIX-TIME HEX-ENTRY    as a submission
//	replay HEX-ENTRY             as an entry that the log holds already
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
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

type oracle struct{ registry *rules.Registry }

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
		return o.apply(o.registry.Admit(signed, time.Unix(now, 0))), nil
	case "replay":
		if _, err := fmt.Sscanf(rest, "%x", &signed); err != nil {
			return "", err
		}
		return o.apply(o.registry.Check(signed)), nil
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
	o.registry = rules.NewRegistry(origin, root, rules.Limits{Budget: budget, Log: whole})
	return err
}

// apply logs an entry that passed. Its answer is a word, and then the cause of any refusal.
func (o *oracle) apply(change rules.Change, refusal error) string {
	if refusal == nil {
		o.registry.Apply(change)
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
