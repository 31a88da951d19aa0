//go:build cluster

package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The test's TPM maker is the one that the fixture's release trusts.
const (
	fixture          = "e2e/tests/fixtures/v1-cluster/"
	makerCertificate = fixture + "tls/maker.pem"
)

// The types of events, from the TCG's firmware profile.
const (
	noAction        = 0x3
	separator       = 0x4
	firmwareVersion = 0x8
	bootLoader      = 0xd
	application     = 0x80000003
)

// machine plays a node's TPM and its firmware.
type machine struct {
	name  string
	swtpm *exec.Cmd
	boots int
}

// event is a measurement of some content, with the words that the event log has for it.
type event struct {
	pcr, kind      uint32
	content, words string
}

func inLab(path ...string) string {
	return filepath.Join(append([]string{os.Getenv("LAB")}, path...)...)
}

// grubBoot is a boot in which GRUB's saved variables are, as usual, neither those of the last boot nor those of another node.
func (m *machine) grubBoot(kernel string) []event {
	const commandLine = "/vmlinuz root=LABEL=root ro"
	grub := func(kind, text string) event { return event{8, bootLoader, text, kind + ": " + text + "\x00"} }
	variables := fmt.Sprintf("saved_entry=%s-%d", m.name, m.boots)
	return []event{
		{0, firmwareVersion, "firmware 1", "firmware 1"},
		{4, separator, "\x00\x00\x00\x00", "\x00\x00\x00\x00"},
		{4, application, "GRUB", ""},
		grub("grub_cmd", "load_env"),
		{9, bootLoader, variables, "/boot/grub/grubenv\x00"},
		grub("grub_cmd", "set "+variables),
		grub("grub_cmd", "linux "+commandLine),
		{9, bootLoader, kernel, "/vmlinuz\x00"},
		{4, application, kernel, ""},
		grub("kernel_cmdline", commandLine),
	}
}

// powerOn starts the TPM with the state that it had, measures a boot, and then boots the node.
func (m *machine) powerOn(t *testing.T, boot []event) {
	m.boots++
	maker, state := inLab("maker"), inLab(m.name, "tpm-state")
	check(t, errors.Join(os.MkdirAll(maker, 0o700), os.MkdirAll(state, 0o700), os.MkdirAll(inLab(m.name, "security/tpm0"), 0o700)))
	write(t, maker+"/tls.crt", read(t, makerCertificate))
	write(t, maker+"/tls.key", read(t, fixture+"tls/maker.key"))
	m.swtpm = exec.Command("quoth-node-agent", "software-tpm", "--state", state, "--maker", maker, "--socket", m.socket())
	check(t, m.swtpm.Start())
	eventually(t, func() error {
		_, err := try("", "tpm2_pcrread", "--tcti=swtpm:path="+m.socket(), "sha256:0")
		return err
	})

	// The header says that the log has one bank, of SHA-256.
	const header = "Spec ID Event03\x00" + "\x00\x00\x00\x00\x00\x02\x00\x02" + "\x01\x00\x00\x00\x0b\x00\x20\x00" + "\x00"
	log := appendAll(nil, uint32(0), uint32(noAction), [20]byte{}, uint32(len(header)), []byte(header))
	for _, event := range boot {
		m.extend(t, event.pcr, event.content)
		log = appendAll(log, event.pcr, event.kind, uint32(1), uint16(0xb), sha256.Sum256([]byte(event.content)), uint32(len(event.words)), []byte(event.words))
	}
	write(t, inLab(m.name, "security/tpm0/binary_bios_measurements"), string(log))
	run(t, "e2e/cluster/lab/power.sh", "on", strings.TrimPrefix(m.name, "node"))
}

// powerOff is a power cut: neither the node nor its TPM has time to save anything.
func (m *machine) powerOff(t *testing.T) {
	run(t, "e2e/cluster/lab/power.sh", "off", strings.TrimPrefix(m.name, "node"))
	if m.swtpm != nil {
		_, _ = m.swtpm.Process.Kill(), m.swtpm.Wait()
	}
	if err := os.Remove(m.socket()); !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
}

func (m *machine) socket() string { return inLab(m.name, "tpm/socket") }

func (m *machine) extend(t *testing.T, pcr uint32, content string) {
	run(t, "tpm2_pcrextend", "--tcti=swtpm:path="+m.socket(), fmt.Sprintf("%d:sha256=%x", pcr, sha256.Sum256([]byte(content))))
}

// launch has the software TPM do what a processor's launch instruction has a chip do.
func (m *machine) launch(t *testing.T, code string) {
	run(t, "swtpm_ioctl", "--unix", m.socket()+".ctrl", "-h", code)
}

func (m *machine) certificateHash(t *testing.T) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(run(t, "tpm2_nvread", "--tcti=swtpm:path="+m.socket(), "0x01c00002"))))
}

func appendAll(log []byte, fields ...any) []byte {
	for _, field := range fields {
		log, _ = binary.Append(log, binary.LittleEndian, field)
	}
	return log
}

// provideVolumes does what a cluster's provisioner would, with new folders on the first node.
func provideVolumes(t *testing.T, namespace, folder string) {
	for _, part := range []string{"log", "store", "valkey", "witness"} {
		check(t, os.MkdirAll(inLab("node1/lib", folder, part), 0o700))
		apply(t, fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s-%s}
spec:
  claimRef: {namespace: %[1]s, name: quoth-%[2]s}
  capacity: {storage: 20Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %[3]s}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]}]}}`,
			namespace, part, filepath.Join("/var/lib", folder, part)))
	}
}
