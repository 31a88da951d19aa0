package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

var outcomes = map[string]error{
	"ok":              nil,
	"malformed":       ErrMalformed,
	"strict":          ErrMalformed,
	"other-log":       ErrOtherLog,
	"unauthorised":    ErrUnauthorised,
	"revoked":         ErrRevoked,
	"unlisted":        ErrUnlisted,
	"retires-latest":  ErrRetiresLatest,
	"out-of-sequence": ErrOutOfSequence,

	"logged":           nil,
	"skipped":          nil,
	"disabled":         ErrDisabled,
	"expired":          ErrGrantExpired,
	"padded":           ErrPadded,
	"unknown-manifest": ErrUnknownManifest,
	"repeated":         ErrRepeated,
	"spent":            ErrBudgetSpent,
	"full":             ErrFull,
}

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// The file's first lines explain its format.
func TestSharedVectors(t *testing.T) {
	prelude, cases := readVectors(t, "rules.txt")
	runCases(t, prelude, cases, (*Registry).Check)
}

func TestSharedAdmissionVectors(t *testing.T) {
	prelude, _ := readVectors(t, "rules.txt")
	more, cases := readVectors(t, "admission.txt")
	runCases(t, prelude+more, cases, func(registry *Registry, signed []byte) (Change, error) {
		return registry.Admit(signed, time.Unix(1000, 0))
	})
}

func readVectors(t *testing.T, name string) (prelude string, cases []string) {
	t.Helper()
	content, err := os.ReadFile("../../../tests/vectors/" + name)
	if err != nil {
		t.Fatal(err)
	}
	text, known := strings.CutPrefix(string(content), "quoth/v1/rule-vectors\n")
	parts := strings.Split(text, "\ncase ")
	if !known || len(parts) < 2 {
		t.Fatal("the file holds no cases in a known format")
	}
	return parts[0], parts[1:]
}

type ruleSet func(*Registry, []byte) (Change, error)

func runCases(t *testing.T, prelude string, cases []string, rules ruleSet) {
	for _, text := range cases {
		title, steps, _ := strings.Cut(text, "\n")
		t.Run(title, func(t *testing.T) {
			script := script{T: t, rules: rules, values: map[string]string{}, keys: map[string]keys.Private{}, last: map[string]string{}}
			for line := range strings.SplitSeq(prelude+"\n"+steps, "\n") {
				if line != "" && line[0] != '#' {
					script.run(line)
				}
			}
		})
	}
}

type script struct {
	*testing.T
	rules    ruleSet
	values   map[string]string
	keys     map[string]keys.Private
	last     map[string]string
	registry *Registry
}

func (s *script) run(line string) {
	expanded := variable.ReplaceAllStringFunc(line, func(use string) string { return s.values[use[2:len(use)-1]] })
	words := strings.SplitN(expanded, " ", 3)
	verb, name, rest := words[0], words[1], words[2]
	switch verb {
	case "let":
		s.values[name] = rest
	case "repeat":
		count, text, _ := strings.Cut(rest, " ")
		times, err := strconv.Atoi(count)
		if err != nil {
			s.Fatal(err)
		}
		s.values[name] = strings.Repeat(text, times)
	case "limits":
		var limits Limits
		if _, err := fmt.Sscan(rest, &limits.Budget.Entries, &limits.Budget.Bytes, &limits.Log.Entries, &limits.Log.Bytes); err != nil {
			s.Fatal(err)
		}
		if name == "default" && limits != DefaultLimits {
			s.Fatalf("the default limits are %v", DefaultLimits)
		}
		s.registry = NewRegistry(s.values["origin"], s.keys["root"].Public, limits)
		clear(s.last)
	case "key":
		key, err := keys.ParsePrivate(rest, keys.Note)
		if err != nil {
			s.Fatal(err)
		}
		s.keys[name], s.values[name], s.values[name+".key"] = key, key.Label(), key.String()
	default:
		if s.registry == nil {
			s.registry = NewRegistry(s.values["origin"], s.keys["root"].Public, DefaultLimits)
		}
		rules := s.rules
		if verb == "logged" || verb == "skipped" {
			rules = (*Registry).Check
		}
		signed := s.entry(name, rest)
		change, err := rules(s.registry, []byte(signed))
		if expected, known := outcomes[verb]; !known || !errors.Is(err, expected) || change.Honoured() == (verb == "skipped") {
			s.Fatalf("%s\ngave: %v", line, err)
		}
		if err == nil {
			s.registry.Apply(change)
			text, _, _ := strings.Cut(signed, "\n—")
			s.last[change.Subject()] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
			s.values["body"] = fmt.Sprintf("%x", sha256.Sum256([]byte(change.entry.body)))
		}
	}
}

func (s *script) entry(signer, rest string) (signed string) {
	if signer == "raw" {
		if err := json.Unmarshal([]byte(rest), &signed); err != nil {
			s.Fatal(err)
		}
		return signed
	}
	fields := strings.SplitN(rest, " ", 4)
	kind, subject, body := fields[0], fields[1], fields[3]
	sequence, predecessor, _ := strings.Cut(fields[2], "/")
	predecessor = cmp.Or(predecessor, s.last[subject], noPredecessor)
	lines := []string{entryHeader, s.values["origin"], kind, subject, sequence, predecessor, body, ""}
	bytes, err := note.Sign(&note.Note{Text: strings.Join(lines, "\n")}, s.keys[signer])
	if err != nil {
		s.Fatal(err)
	}
	return string(bytes)
}
