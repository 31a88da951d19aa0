package main

import (
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"os"

	"golang.org/x/crypto/ssh"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/program"
)

func adopt(flags *flag.FlagSet, arguments []string) error {
	witnessState := flags.String("witness-state", "", "the local witness's state `file`, to refuse a stale copy of the log")
	folder, err := parseFolder(flags, arguments)
	if err != nil {
		return err
	}
	size, err := folder.Adopt(*witnessState)
	if err != nil {
		return err
	}
	fmt.Printf("adopted %s, with %d entries\n", folder.Key.Name(), size)
	return nil
}

// exportWitnessKey lets a folder log's witness carry on in litewitness, which signs through ssh-agent.
// It prints the fingerprint by which litewitness picks the key.
func exportWitnessKey(flags *flag.FlagSet, arguments []string) error {
	keyFile := flags.String("key", "", "the `file` with the witness's private key")
	out := flags.String("out", "", "the `file` to make, with the key in OpenSSH's format")
	if err := program.Parse(flags, arguments, "key", "out"); err != nil {
		return err
	}
	key, err := keys.ReadPrivate(*keyFile, keys.Witness)
	if err != nil {
		return err
	}
	public, err := ssh.NewPublicKey(key.Secret().Public())
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key.Secret(), key.Name())
	if err != nil {
		return err
	}
	file, err := os.OpenFile(*out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(file, block), file.Sync(), file.Close()); err != nil {
		return err
	}
	fmt.Println(ssh.FingerprintSHA256(public))
	return nil
}
