package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	cosignature "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/tessera"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
	"quoth.invalid/quoth/merkle-commit/server/internal/witness"
)

// These faults cannot be caused from outside the process. The rest is tested in e2e/.

func TestAWriteThatFailedYetPersistedKeepsItsPlace(t *testing.T) {
	log, root := openUnwitnessed(t)
	write := log.appender.Add
	log.appender.Add = func(ctx context.Context, entry *tessera.Entry) tessera.IndexFuture {
		_, err := write(ctx, entry)()
		return func() (tessera.Index, error) {
			return tessera.Index{}, errors.Join(err, errors.New("the folder did not sync"))
		}
	}
	first, hash := reset(root, 1, "none", "first")
	if _, err := log.sequence(t.Context(), first); !errors.Is(err, ErrStorage) {
		t.Fatalf("the failed write gave %v", err)
	}
	log.appender.Add = write

	rival, _ := reset(root, 1, "none", "rival")
	if _, err := log.sequence(t.Context(), rival); !errors.Is(err, rules.ErrOutOfSequence) {
		t.Fatalf("another entry for the same place gave %v", err)
	}
	second, _ := reset(root, 2, hash, "second")
	for expected, entry := range [][]byte{first, second} {
		if index, err := log.sequence(t.Context(), entry); err != nil || index != uint64(expected) {
			t.Fatalf("entry %d gave index %d and %v", expected, index, err)
		}
	}
}

func TestASenderWhoLeavesMidWriteDoesNotLoseTheEntrysPlace(t *testing.T) {
	log, root := openUnwitnessed(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	write := log.appender.Add
	log.appender.Add = func(ctx context.Context, entry *tessera.Entry) tessera.IndexFuture {
		leave()
		return write(ctx, entry)
	}
	entry, _ := reset(root, 1, "none", "first")
	if _, err := log.Add(ctx, entry); !errors.Is(err, ErrUnwitnessed) || log.Size() != 1 {
		t.Fatalf("the log has %d entries, after %v", log.Size(), err)
	}
	if index, err := log.sequence(t.Context(), entry); err != nil || index != 0 || log.Size() != 1 {
		t.Fatalf("the same bytes gave index %d of %d, and %v", index, log.Size(), err)
	}
}

// openUnwitnessed returns a new log whose witness refuses it, and root's key.
func openUnwitnessed(t *testing.T) (*Log, keys.Private) {
	t.Helper()
	refusing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refusing.Close)
	witnessKey := must(cosignature.VKeyToCosignatureV1(newKey("witness").String()))
	policy := must(witness.NewPolicy([]string{witnessKey + "=" + refusing.URL}, 0, func(string, string) {}))
	root := newKey("root")
	log := must(Open(Folder{t.TempDir(), newKey("log.example/test"), root.Public}, policy, time.Minute))
	t.Cleanup(func() { _ = log.Close() })
	return log, root
}

func newKey(name string) keys.Private {
	secret, _, err := note.GenerateKey(rand.Reader, name)
	return must(keys.ParsePrivate(must(secret, err), keys.Note))
}

// reset returns the simplest entry that root can sign, and its hash.
func reset(root keys.Private, sequence int, predecessor, reason string) ([]byte, string) {
	text := fmt.Sprintf("quoth/v1/entry\nlog.example/test\nreset\ndataset/a\n%d\n%s\n{\"reason\":%q}\n",
		sequence, predecessor, reason)
	return must(note.Sign(&note.Note{Text: text}, root)), fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
