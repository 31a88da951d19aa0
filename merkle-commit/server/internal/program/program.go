// Package program holds what quoth-log and quoth-witness share: flags, exit codes and the HTTP server.
package program

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"k8s.io/klog/v2"
)

// The exit codes of every Quoth program.
const (
	exitBadInput           = 2
	exitUnavailable        = 3
	exitVerificationFailed = 4
)

// ErrUnavailable marks a failure that may pass, such as a port in use.
var ErrUnavailable = errors.New("cannot serve")

// Main runs a program and exits. errInUse and errDamaged are the program's errors for a folder that
// is locked, and for one that fails its checks.
func Main(run func(arguments []string) error, errInUse, errDamaged error) {
	// The libraries' messages get the same format as ours.
	klog.SetSlogLogger(slog.Default())
	err := run(os.Args[1:])
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	switch {
	case errors.Is(err, errDamaged):
		os.Exit(exitVerificationFailed)
	case errors.Is(err, errInUse), errors.Is(err, ErrUnavailable):
		os.Exit(exitUnavailable)
	}
	os.Exit(exitBadInput)
}

// Parse prints the help if that is asked for, and insists on a value for each required flag.
func Parse(flags *flag.FlagSet, arguments []string, required ...string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(arguments)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Printf("Flags of %s, of which --%s are required:\n", flags.Name(), strings.Join(required, ", --"))
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
	}
	if err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	given := map[string]string{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = f.Value.String() })
	for _, name := range required {
		if value, isGiven := given[name]; !isGiven {
			return fmt.Errorf("--%s is required", name)
		} else if value == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}
