// Command quoth-witness cosigns a log's checkpoint only if it extends the last one that it cosigned.
// It speaks C2SP tlog-witness. See docs/platform/log-server.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/signal"
	"syscall"

	"filippo.io/torchwood"
	"github.com/transparency-dev/witness/witness"
	"golang.org/x/mod/sumdb/note"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/program"
)

func main() { program.Main(run, errInUse, errDamaged) }

func run(arguments []string) error {
	flags := flag.NewFlagSet("quoth-witness", flag.ContinueOnError)
	dir := flags.String("dir", "", "the `folder` in which "+stateFile+" holds the last checkpoint that was cosigned")
	keyFile := flags.String("key", "", "the `file` with the witness's private key")
	logKeyText := flags.String("log-key", "", "the log's verifier `key`, whose name is the log's origin")
	address := flags.String("listen", "127.0.0.1:7884", "the `address` to listen on")
	if err := program.Parse(flags, arguments, "dir", "key", "log-key"); err != nil {
		return err
	}
	logKey, err := keys.ParsePublic(*logKeyText, keys.Note)
	if err != nil {
		return fmt.Errorf("--log-key: %w", err)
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
	state, err := openState(*dir, logKey.Name())
	if err != nil {
		return err
	}
	defer state.lock.Close()
	handler, err := newHandler(stopping, key, logKey, state)
	if err != nil {
		return err
	}
	slog.Info("witnessing", "log", logKey, "key", key.Public)
	return program.Serve(stopping, endpoint, handler, func() {})
}

func newHandler(ctx context.Context, key keys.Private, logKey keys.Public, state *state) (http.Handler, error) {
	signer, err := torchwood.NewCosignatureSigner(key.Name(), key.Secret())
	if err != nil {
		return nil, err
	}
	cosigner, err := witness.New(ctx, witness.Opts{
		Persistence: state,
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
