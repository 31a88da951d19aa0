package rules

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/transparency-dev/tessera/api"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

// Each text is tried as it is, and under root's signature, which gets it past the first check.
func FuzzEntries(f *testing.F) {
	content, err := os.ReadFile("../../../../e2e/tests/fixtures/v1/log/tile/entries/000.p/9")
	if err != nil {
		f.Fatal(err)
	}
	var bundle api.EntryBundle
	if err := bundle.UnmarshalText(content); err != nil {
		f.Fatal(err)
	}
	for _, entry := range bundle.Entries {
		text, _, _ := strings.Cut(string(entry), "\n—")
		f.Add(text)
		f.Add(string(entry))
	}
	origin := strings.Split(string(bundle.Entries[0]), "\n")[1]
	secret, _, err := note.GenerateKey(rand.Reader, "root")
	if err != nil {
		f.Fatal(err)
	}
	root, err := keys.ParsePrivate(secret, keys.Note)
	if err != nil {
		f.Fatal(err)
	}

	f.Fuzz(func(t *testing.T, text string) {
		registry := NewRegistry(origin, root.Public, DefaultLimits)
		if _, err := registry.Check([]byte(text)); err == nil {
			t.Fatal("an entry that root did not sign was taken")
		}
		signed, err := note.Sign(&note.Note{Text: text}, root)
		if err != nil {
			return
		}
		_, _ = registry.Admit(signed, time.Now())
		if change, err := registry.Check(signed); err == nil {
			registry.Apply(change)
			if _, err := registry.Check(signed); err == nil {
				t.Fatal("an entry was taken twice")
			}
		}
	})
}
