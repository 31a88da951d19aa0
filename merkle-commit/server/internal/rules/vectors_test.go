package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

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
	"out-of-sequence": ErrOutOfSequence,
}

// The file's first lines explain its format.
func TestSharedVectors(t *testing.T) {
	content, err := os.ReadFile("../../../tests/vectors/rules.txt")
	if err != nil {
		t.Fatal(err)
	}
	text, known := strings.CutPrefix(string(content), "quoth/v1/rule-vectors\n")
	cases := strings.Split(text, "\ncase ")
	if !known || len(cases) < 2 {
		t.Fatal("the file holds no cases in a known format")
	}
	for _, text := range cases[1:] {
		title, steps, _ := strings.Cut(text, "\n")
		t.Run(title, func(t *testing.T) {
			script := script{T: t, values: map[string]string{}, keys: map[string]keys.Private{}, last: map[string]string{}}
			for line := range strings.SplitSeq(cases[0]+"\n"+steps, "\n") {
				if line != "" && line[0] != '#' {
					script.run(line)
				}
			}
		})
	}
}

type script struct {
	*testing.T
	values   map[string]string
	keys     map[string]keys.Private
	last     map[string]string
	registry *Registry
}

func (s *script) run(line string) {
	words := strings.SplitN(os.Expand(line, func(name string) string { return s.values[name] }), " ", 3)
	verb, name, rest := words[0], words[1], words[2]
	switch verb {
	case "let":
		s.values[name] = rest
	case "key":
		key, err := keys.ParsePrivate(rest, keys.Note)
		if err != nil {
			s.Fatal(err)
		}
		s.keys[name], s.values[name], s.values[name+".key"] = key, key.Label(), key.String()
	default:
		if s.registry == nil {
			s.registry = NewRegistry(s.values["origin"], s.keys["root"].Public)
		}
		signed := s.entry(name, rest)
		change, err := s.registry.Check([]byte(signed))
		if expected, known := outcomes[verb]; !known || !errors.Is(err, expected) {
			s.Fatalf("%s\ngave: %v", line, err)
		}
		if err == nil {
			s.registry.Apply(change)
			text, _, _ := strings.Cut(signed, "\n—")
			s.last[change.Subject()] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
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
