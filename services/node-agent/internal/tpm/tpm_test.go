package tpm

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
)

// startSoftwareTPM returns its socket, and a function that cuts its power.
func startSoftwareTPM(t *testing.T, dir string) (string, func()) {
	t.Helper()
	socket := filepath.Join(dir, "s")
	_ = os.Remove(socket)
	swtpm := exec.CommandContext(t.Context(), "swtpm", "socket", "--tpm2", "--tpmstate=dir="+dir, "--flags=not-need-init,startup-clear", "--server=type=unixio,path="+socket)
	if err := swtpm.Start(); err != nil {
		t.Fatal(err)
	}
	stop := func() { _, _ = swtpm.Process.Kill(), swtpm.Wait() }
	t.Cleanup(stop)
	// The socket's file appears a moment before swtpm listens on it.
	for range 3000 {
		if connection, err := new(net.Dialer).DialContext(t.Context(), "unix", socket); err == nil {
			_ = connection.Close()
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return socket, stop
}

func open(t *testing.T, socket string) *TPM {
	t.Helper()
	chip, err := Open(socket)
	if err != nil {
		t.Fatal(err)
	}
	return chip
}

func TestTheFirstQuoteAfterAPowerCutHasASafeClock(t *testing.T) {
	dir := t.TempDir()
	// swtpm saves its clock every four seconds, so by chance it may have done so before we look.
	for range 5 {
		socket, cutPower := startSoftwareTPM(t, dir)
		chip := open(t, socket)
		if clock, err := (tpm2.ReadClock{}).Execute(chip.chip); err != nil || clock.CurrentTime.ClockInfo.Safe {
			cutPower()
			continue
		}
		quote, _, err := chip.Quote([]byte("nonce"), []uint{0})
		if attest, parseErr := tpm2.Unmarshal[tpm2.TPMSAttest](quote.Message); parseErr != nil || !attest.ClockInfo.Safe {
			t.Fatalf("the quote is %+v, %v", attest, err)
		}
		return
	}
	t.Fatal("no power cut left the clock unsafe")
}

func TestATPMKeepsOneKeyAndQuotesAnyPCRs(t *testing.T) {
	socket, _ := startSoftwareTPM(t, t.TempDir())
	first := open(t, socket)
	if !bytes.Equal(first.AttestationKey, open(t, socket).AttestationKey) {
		t.Fatal("opening it again gave another key")
	}
	// More PCRs than a TPM reads at once. Those of a dynamic launch start as all ones.
	quote, values, err := first.Quote([]byte("nonce"), []uint{0, 1, 2, 3, 4, 5, 6, 7, 8, 17})
	if err != nil || len(values) != 10 || values[8][0] != 0 || values[9][0] != 0xff {
		t.Fatalf("the quote gave %x, %v", values, err)
	}
	if attest, err := tpm2.Unmarshal[tpm2.TPMSAttest](quote.Message); err != nil || string(attest.ExtraData.Buffer) != "nonce" {
		t.Fatalf("the quote is %+v, %v", attest, err)
	}
}
