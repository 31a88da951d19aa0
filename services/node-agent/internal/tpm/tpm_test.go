package tpm

import (
	"bytes"
	"errors"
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

func TestAfterAPowerCutNoQuoteIsGivenUntilTheClockIsSafe(t *testing.T) {
	dir := t.TempDir()
	var chip *TPM
	for life := range 2 {
		socket, cutPower := startSoftwareTPM(t, dir)
		var err error
		if chip, err = Open(socket, true); err != nil {
			t.Fatal(err)
		}
		if life == 0 {
			cutPower()
		}
	}
	for range 600 {
		quote, _, err := chip.Quote([]byte("nonce"), []uint{0})
		if errors.Is(err, ErrUnsafeClock) {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if attest, parseErr := tpm2.Unmarshal[tpm2.TPMSAttest](quote.Message); parseErr != nil || !attest.ClockInfo.Safe {
			t.Fatalf("the quote is %+v, %v", attest, err)
		}
		return
	}
	t.Fatal("the clock never became safe")
}

func TestASoftwareTPMIsRefusedUnlessAllowedAndKeepsOneKey(t *testing.T) {
	socket, _ := startSoftwareTPM(t, t.TempDir())
	if _, err := Open(socket, false); !errors.Is(err, ErrSoftware) {
		t.Fatalf("opening it gave %v", err)
	}
	first, err := Open(socket, true)
	if err != nil {
		t.Fatal(err)
	}
	second, err := Open(socket, true)
	if err != nil || !bytes.Equal(first.AttestationKey, second.AttestationKey) {
		t.Fatalf("opening it again gave another key, or %v", err)
	}

	// More often than a TPM has room for leaked objects.
	registrarDown := errors.New("down")
	for range 5 {
		if _, err := first.Activate(func([]byte) ([]byte, []byte, error) { return nil, nil, registrarDown }); !errors.Is(err, registrarDown) {
			t.Fatal(err)
		}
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
