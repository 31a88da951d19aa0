package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// runSoftwareTPM replaces this process with swtpm. The TPM gets an endorsement certificate from the dev profile's own maker.
func runSoftwareTPM(arguments []string) error {
	flags := flag.NewFlagSet("software-tpm", flag.ExitOnError)
	states := flags.String("state", "", "the `folder` that keeps the TPM between runs")
	maker := flags.String("maker", "", "the `folder` with the maker's tls.crt and tls.key")
	socket := flags.String("socket", "", "the `path` to listen on")
	_ = flags.Parse(arguments)
	if *states == "" || *maker == "" || *socket == "" {
		return errors.New("give --state, --maker and --socket")
	}
	certificate, err := os.ReadFile(filepath.Join(*maker, "tls.crt"))
	if err != nil {
		return err
	}
	// A TPM from an earlier maker could never be enrolled.
	state := filepath.Join(*states, fmt.Sprintf("%.8x", sha256.Sum256(certificate)))
	if _, err := os.Stat(state); err != nil {
		if err := manufacture(state, *maker); err != nil {
			return err
		}
	}
	program, err := exec.LookPath("swtpm")
	if err != nil {
		return fmt.Errorf("only the dev image has a software TPM: %w", err)
	}
	return syscall.Exec(program, []string{
		"swtpm", "socket", "--tpm2", "--tpmstate", "dir=" + state, "--flags", "not-need-init,startup-clear",
		"--server", "type=unixio,mode=0666,path=" + *socket, "--ctrl", "type=unixio,mode=0666,path=" + *socket + ".ctrl",
	}, os.Environ())
}

// manufacture works in a scratch folder, so that an interrupted run leaves no half-made TPM.
func manufacture(state, maker string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(state), "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // A leftover folder does no harm.
	for name, content := range map[string]string{
		"serial":     fmt.Sprint(rand.Int32()),
		"ca.conf":    fmt.Sprintf("statedir=.\nsigningkey=%s/tls.key\nissuercert=%[1]s/tls.crt\ncertserial=serial\n", maker),
		"ca.options": "--platform-manufacturer Quoth\n--platform-version 1\n--platform-model dev\n",
		"setup.conf": "create_certs_tool=swtpm_localca\ncreate_certs_tool_config=ca.conf\ncreate_certs_tool_options=ca.options\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(scratch, name), []byte(content), 0o600))
	}
	if err := errors.Join(err, os.Mkdir(filepath.Join(scratch, "state"), 0o700)); err != nil {
		return err
	}
	setup := exec.Command("swtpm_setup", "--tpm2", "--tpmstate", "state", "--config", "setup.conf", "--create-ek-cert", "--pcr-banks", "sha256")
	setup.Dir = scratch
	if output, err := setup.CombinedOutput(); err != nil {
		return fmt.Errorf("swtpm_setup: %w\n%s", err, output)
	}
	return os.Rename(filepath.Join(scratch, "state"), state)
}
