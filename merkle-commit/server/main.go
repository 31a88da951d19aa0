// Command quoth-log is the transparency log's server. See docs/platform/log-server.md.
package main

import (
	"flag"
	"fmt"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/program"
	"quoth.invalid/quoth/merkle-commit/server/internal/store"
)

const usage = `Usage: quoth-log COMMAND [FLAGS]

  serve               Serve a log, and take the entries that granted keys sign
  adopt               Check a folder log, and make it the server's for good
  export-witness-key  Write a folder log's witness key for ssh-agent

quoth-log COMMAND --help lists a command's flags.
`

func main() { program.Main(run, store.ErrInUse, store.ErrDamaged) }

func run(arguments []string) error {
	if len(arguments) == 0 {
		return fmt.Errorf("no command was given\n\n%s", usage)
	}
	flags := flag.NewFlagSet("quoth-log "+arguments[0], flag.ContinueOnError)
	switch arguments[0] {
	case "serve":
		return serve(flags, arguments[1:])
	case "adopt":
		return adopt(flags, arguments[1:])
	case "export-witness-key":
		return exportWitnessKey(flags, arguments[1:])
	case "help", "--help", "-h":
		fmt.Print(usage)
		return nil
	}
	return fmt.Errorf("%q is not a command\n\n%s", arguments[0], usage)
}

// parseFolder reads the flags of the commands that name a log.
func parseFolder(flags *flag.FlagSet, arguments []string) (store.Folder, error) {
	dir := flags.String("dir", "", "the log's `folder`")
	keyFile := flags.String("key", "", "the `file` with the log's private key, whose name is the log's origin")
	rootKey := flags.String("root-key", "", "root's verifier `key`, as in clients' trust settings")
	if err := program.Parse(flags, arguments, "dir", "key", "root-key"); err != nil {
		return store.Folder{}, err
	}
	root, err := keys.ParsePublic(*rootKey, keys.Note)
	if err != nil {
		return store.Folder{}, fmt.Errorf("--root-key: %w", err)
	}
	key, err := keys.ReadPrivate(*keyFile, keys.Note)
	return store.Folder{Dir: *dir, Key: key, Root: root}, err
}
