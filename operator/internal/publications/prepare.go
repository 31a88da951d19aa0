package publications

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"quoth.invalid/quoth/operator/internal/logview"
)

// ErrKeyRefused is for a key that a Publication may not use.
var ErrKeyRefused = errors.New("the key in spec.keySecret is refused")

// Prepare is the first container of a Publication's pods. It writes the CLI's configuration, and checks the key if the pod
// has one. It gives `await` the addresses that the CLI is about to call.
func Prepare(ctx context.Context, cli string, arguments []string, await func([]string)) error {
	flags := flag.NewFlagSet("prepare", flag.ContinueOnError)
	from := flags.String("from", "", "the cluster's configuration")
	to := flags.String("to", "", "the configuration to write")
	store := flags.String("store", "", "the store's URL")
	token := flags.String("store-token", "", "the file with the store's token")
	oprf := flags.String("oprf", "", "the folder of OPRF keys")
	key := flags.String("key", "", "where the CLI finds the publisher's key")
	candidate := flags.String("check-key", "", "a key to put there, if it is granted for --dataset alone")
	dataset := flags.String("dataset", "", "the dataset")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	text, err := os.ReadFile(*from)
	if err != nil {
		return err
	}
	var config map[string]any
	if err := toml.Unmarshal(text, &config); err != nil {
		return fmt.Errorf("%s: %w", *from, err)
	}
	files, isTable := config["publish"].(map[string]any)
	if !isTable {
		return fmt.Errorf("%s has no [publish] table", *from)
	}
	files["key"], files["store"], files["oprf"], files["store_token"] = *key, *store, *oprf, *token
	if *token == "" {
		delete(files, "store_token")
	}
	// Only the operator can see every pod, so it is the one to wait for them and to retire the earlier versions.
	config["servers"] = map[string]any{}
	if text, err = toml.Marshal(config); err != nil {
		return err
	}
	if err := os.WriteFile(*to, text, 0o600); err != nil {
		return err
	}
	for _, location := range []string{fmt.Sprint(config["log"]), *store} {
		if address, err := url.Parse(location); err == nil && address.Port() != "" {
			await([]string{address.Host})
		}
	}
	if *candidate == "" {
		return nil
	}
	return admitKey(ctx, cli, *to, *candidate, *key, *dataset)
}

// admitKey checks the copy, since the Secret could change after the check.
func admitKey(ctx context.Context, cli, config, original, copied, dataset string) error {
	text, err := os.ReadFile(original)
	if err != nil {
		return fmt.Errorf("%w: there is no such Secret, or it has no %s", ErrKeyRefused, keyFile)
	}
	// A file for a key in an HSM names a module to load, which would let a Secret's author run code here.
	if !bytes.HasPrefix(text, []byte("PRIVATE+KEY+")) {
		return fmt.Errorf("%w: it is not a private key from `quoth key new`", ErrKeyRefused)
	}
	if err := os.WriteFile(copied, text, 0o600); err != nil {
		return err
	}
	shown, err := exec.CommandContext(ctx, cli, "key", "show", copied).Output()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return fmt.Errorf("%w: it is damaged", ErrKeyRefused)
	} else if err != nil {
		return err
	}
	log, err := logview.New(cli, config, 0).Read(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the log: %w", err)
	}
	public := strings.TrimSpace(string(shown))
	if !slices.ContainsFunc(log.SoleGrants(dataset), func(grant logview.Listing) bool { return grant.Body.Key == public }) {
		return fmt.Errorf("%w: %s has no live grant for %s alone", ErrKeyRefused, public, dataset)
	}
	return nil
}
