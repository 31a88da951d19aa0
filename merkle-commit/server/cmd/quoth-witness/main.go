// Command quoth-witness cosigns a log's checkpoint only if it extends the last one that it cosigned.
// It speaks C2SP tlog-witness. Given the root key, it also replays the log and signs its state.
// See docs/platform/log-server.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"filippo.io/torchwood"
	"github.com/transparency-dev/witness/witness"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/program"
	"quoth.invalid/quoth/merkle-commit/server/internal/state"
)

func main() { program.Main(run, errInUse, errDamaged) }

func run(arguments []string) error {
	flags := flag.NewFlagSet("quoth-witness", flag.ContinueOnError)
	dir := flags.String("dir", "", "the `folder` in which "+stateFile+" holds the last checkpoint that was cosigned")
	keyFile := flags.String("key", "", "the `file` with the witness's private key")
	logKeyText := flags.String("log-key", "", "the log's verifier `key`, whose name is the log's origin")
	rootKeyText := flags.String("root-key", "", "root's verifier `key`; with it, the witness replays the log and signs its state")
	memory := flags.Uint64("memory-mib", 1024, "the witness's memory, in `MiB`; it signs no state that takes over half of that")
	address := flags.String("listen", "127.0.0.1:7884", "the `address` to listen on")
	if err := program.Parse(flags, arguments, "dir", "key", "log-key"); err != nil {
		return err
	}
	if *memory < 16 || *memory > 1<<30 {
		return errors.New("--memory-mib must be from 16 to 2^30")
	}
	logKey, err := keys.ParsePublic(*logKeyText, keys.Note)
	if err != nil {
		return fmt.Errorf("--log-key: %w", err)
	}
	root, err := keys.ParsePublic(*rootKeyText, keys.Note)
	signsState := *rootKeyText != ""
	if signsState && err != nil {
		return fmt.Errorf("--root-key: %w", err)
	}
	key, err := keys.ReadPrivate(*keyFile, keys.Witness)
	if err != nil {
		return err
	}
	endpoint, err := net.ResolveTCPAddr("tcp", *address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}

	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer release()
	last, err := openState(*dir, logKey.Name())
	if err != nil {
		return err
	}
	defer last.lock.Close()
	mux, err := newHandler(stopping, key, logKey, last)
	if err != nil {
		return err
	}
	if signsState {
		debug.SetMemoryLimit(int64(*memory << 20 / 4 * 3))
		replayer := &replayer{key: key, logKey: logKey, root: root, maxLiveBytes: *memory << 20 / 2, snapshot: filepath.Join(*dir, snapshotFile)}
		replayer.start(last.latest != nil)
		defer replayer.save()
		mux.Handle("POST /"+state.PushPath, replayer)
	}
	slog.Info("witnessing", "log", logKey, "key", key.Public, "signs_state", signsState)
	return program.Serve(stopping, endpoint, mux, func() {})
}

func newHandler(ctx context.Context, key keys.Private, logKey keys.Public, last *lastCosigned) (*http.ServeMux, error) {
	signer, err := torchwood.NewCosignatureSigner(key.Name(), key.Secret())
	if err != nil {
		return nil, err
	}
	cosigner, err := witness.New(ctx, witness.Opts{
		Persistence: last,
		Signers:     []note.Signer{signer},
		VerifierForLog: func(_ context.Context, origin string) (note.Verifier, bool, error) {
			return logKey, origin == logKey.Name(), nil
		},
	})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /add-checkpoint", witness.NewAddCheckpointHandler(cosigner.Update))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	return mux, nil
}
