package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// The cluster suite has only sockets, so another device stands for the chip.
func TestADeviceThatOnlyRootMayOpenIsGrantedToAnyUser(t *testing.T) {
	const null = 1<<8 | 3
	chip, folder := filepath.Join(t.TempDir(), "tpmrm1"), filepath.Join(t.TempDir(), "quoth")
	if err := syscall.Mknod(chip, syscall.S_IFCHR|0o600, null); errors.Is(err, fs.ErrPermission) && os.Getenv("CI") == "" {
		t.Skip("only root can make a device's file")
	}
	// The second grant is that of an agent which has started again.
	for range 2 {
		granted, err := grant(chip, folder)
		if err != nil || len(granted.Devices) != 1 || granted.Devices[0].ContainerPath != "/dev/tpmrm0" {
			t.Fatalf("the grant is %v, %v", granted, err)
		}
		for path, mode := range map[string]uint32{granted.Devices[0].HostPath: syscall.S_IFCHR | 0o666, chip: syscall.S_IFCHR | 0o600, folder: syscall.S_IFDIR | 0o700} {
			var file syscall.Stat_t
			if err := syscall.Stat(path, &file); err != nil || file.Mode != mode || (path != folder && file.Rdev != null) {
				t.Errorf("%s has the mode %o and the device %x, or %v", path, file.Mode, file.Rdev, err)
			}
		}
	}
}
