package witness

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	cosignature "github.com/transparency-dev/formats/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

func TestASlowWitnessIsAwaitedOnceAndItsLateSignatureCounts(t *testing.T) {
	release := make(chan struct{})
	replayers := replayersFor(t, func(sign func() []byte) []byte {
		<-release
		return sign()
	})
	head := state.Head{Size: 1}
	replayers.Ask(t.Context(), head)
	start := time.Now()
	replayers.Ask(t.Context(), head)
	waited := time.Since(start)
	close(release)
	if waited >= maxStateWait {
		t.Fatal("a second checkpoint waited for it too")
	}
	<-replayers.Answered
	if len(replayers.Signatures(head)) != 1 || replayers.Signatures(state.Head{Size: 2}) != nil {
		t.Fatal("its signature is not on just that head")
	}
}

func TestOnlyTheSignatureItselfReachesACheckpoint(t *testing.T) {
	for name, spoil := range map[string]func(string) string{
		"a second line": func(line string) string { return line + line },
		"no newline":    strings.TrimSpace,
		"nothing":       func(string) string { return "" },
		"a forgery":     func(line string) string { return line[:len(line)-20] + "AAAAAAAA" + line[len(line)-12:] },
	} {
		replayers := replayersFor(t, func(sign func() []byte) []byte { return []byte(spoil(string(sign()))) })
		head := state.Head{Size: 1}
		replayers.Ask(t.Context(), head)
		if replayers.Signatures(head) != nil {
			t.Errorf("an answer with %s was taken", name)
		}
	}
}

// replayersFor starts one witness, which needs no entries and sends what answer returns.
func replayersFor(t *testing.T, answer func(sign func() []byte) []byte) *Replayers {
	t.Helper()
	secret, public, err := note.GenerateKey(rand.Reader, "both")
	if err != nil {
		t.Fatal(err)
	}
	key, _ := keys.ParsePrivate(secret, keys.Note)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		push, _ := state.OpenPush(r.Header.Get(state.PushHeader), key.Public)
		_, _ = w.Write(answer(func() []byte { return push.Head.Sign(key.Name(), key) }))
	}))
	t.Cleanup(server.Close)
	asWitness, _ := cosignature.VKeyToCosignatureV1(public)
	policy, err := NewPolicy([]string{asWitness + "=" + server.URL}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	return policy.StartReplayers(t.Context(), key, nil)
}
