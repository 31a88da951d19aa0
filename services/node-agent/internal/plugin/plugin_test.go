package plugin

import (
	"io/fs"
	"testing"
)

// The cluster suite has only sockets.
func TestAChipIsGrantedAsTheDeviceThatAttestersOpen(t *testing.T) {
	granted := grant("/dev/tpmrm1", fs.ModeDevice|fs.ModeCharDevice)
	if len(granted.Devices) != 1 || len(granted.Mounts)+len(granted.Envs) > 0 {
		t.Fatalf("the grant is %v", granted)
	}
	if device := granted.Devices[0]; device.HostPath != "/dev/tpmrm1" || device.ContainerPath != "/dev/tpmrm0" || device.Permissions != "rw" {
		t.Fatalf("the device is %v", device)
	}
}
