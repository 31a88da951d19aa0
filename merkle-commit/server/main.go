// Command quoth-log is the transparency log's server. See docs/log-server.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"k8s.io/klog/v2"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/store"
)

const usage = `Usage: quoth-log COMMAND [FLAGS]

  serve               Serve a log, and take the entries that granted keys sign
  adopt               Check a folder log, and make it the server's for good
  export-witness-key  Write a folder log's witness key for ssh-agent

quoth-log COMMAND --help lists a command's flags.
`

// The exit codes of every Quoth program.
const (
	exitBadInput           = 2
	exitUnavailable        = 3
	exitVerificationFailed = 4
)

var errUnavailable = errors.New("cannot serve")

func main() {
	// Tessera's messages, in the same format as ours.
	klog.SetSlogLogger(slog.Default())
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(exitCode(err))
	}
}

func run(arguments []string) error {
	if len(arguments) == 0 {
		return fmt.Errorf("no command was given\n\n%s", usage)
	}
	flags := flag.NewFlagSet(arguments[0], flag.ContinueOnError)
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

func exitCode(err error) int {
	switch {
	case errors.Is(err, store.ErrDamaged):
		return exitVerificationFailed
	case errors.Is(err, store.ErrInUse), errors.Is(err, errUnavailable):
		return exitUnavailable
	}
	return exitBadInput
}

// parse prints the help if that is asked for, and insists on the required flags.
func parse(flags *flag.FlagSet, arguments []string, required ...string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(arguments)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Printf("Flags of quoth-log %s, of which --%s are required:\n", flags.Name(), strings.Join(required, ", --"))
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
	}
	if err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for _, name := range required {
		if !given[name] {
			return fmt.Errorf("--%s is required", name)
		}
	}
	return nil
}

// parseFolder is parse for the commands that name a log.
func parseFolder(flags *flag.FlagSet, arguments []string) (store.Folder, error) {
	dir := flags.String("dir", "", "the log's `folder`")
	keyFile := flags.String("key", "", "the `file` with the log's private key, whose name is the log's origin")
	rootKey := flags.String("root-key", "", "root's verifier `key`, as in clients' trust settings")
	if err := parse(flags, arguments, "dir", "key", "root-key"); err != nil {
		return store.Folder{}, err
	}
	if *dir == "" {
		return store.Folder{}, errors.New("--dir is empty")
	}
	root, err := keys.ParsePublic(*rootKey, keys.Note)
	if err != nil {
		return store.Folder{}, fmt.Errorf("--root-key: %w", err)
	}
	key, err := readKey(*keyFile, keys.Note)
	return store.Folder{Dir: *dir, Key: key, Root: root}, err
}

func readKey(path string, kind keys.Kind) (keys.Private, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return keys.Private{}, fmt.Errorf("cannot read the key file: %w", err)
	}
	key, err := keys.ParsePrivate(string(text), kind)
	if err != nil {
		return key, fmt.Errorf("the key file %s is damaged, or is the wrong one: %w", path, err)
	}
	return key, nil
}
