// Package plugin offers the node's TPM to the kubelet as a device, so that a pod with no privilege can be given it.
package plugin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	kubelet "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	// The kernel's resource manager shares one TPM, so there is a share for every pod that a node can hold.
	shares = 256
	// A container finds swtpm's socket in this folder.
	softwareFolder = "/run/quoth-tpm"

	pollInterval    = time.Second
	registerTimeout = 10 * time.Second
)

type server struct {
	kubelet.UnimplementedDevicePluginServer
	resource string
	grant    *kubelet.ContainerAllocateResponse
}

// Serve offers the device or socket at this path until the context ends.
func Serve(ctx context.Context, resource, tpm string) (err error) {
	plugin := &server{resource: resource}
	if plugin.grant, err = grant(tpm, filepath.Join(kubelet.DevicePluginPath, "quoth")); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := plugin.serveOneKubelet(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot offer the TPM to the kubelet", "cause", err)
			time.Sleep(pollInterval)
		}
	}
	return ctx.Err()
}

// grant says how a container gets the TPM. It may make a file in the folder, whose path must be the same on the node.
func grant(tpm, folder string) (*kubelet.ContainerAllocateResponse, error) {
	info, err := os.Stat(tpm)
	if err != nil {
		return nil, err
	}
	if info.Mode()&fs.ModeSocket != 0 {
		// The whole folder is mounted, since a restarted swtpm makes a new socket. In the dev image, "device" loads swtpm's driver.
		return &kubelet.ContainerAllocateResponse{
			Mounts: []*kubelet.Mount{{HostPath: filepath.Dir(tpm), ContainerPath: softwareFolder, ReadOnly: true}},
			Envs:   map[string]string{"QUOTH_TCTI": "device:path=" + filepath.Join(softwareFolder, filepath.Base(tpm))},
		}, nil
	}
	// A container's device gets the owner and mode of the file that it is made from, and on many systems only root may open
	// the TPM's. So it is made from a second file for the same device, which anyone may open but only root can reach.
	twin := filepath.Join(folder, "tpm")
	err = errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700),
		syscall.Mknod(twin, syscall.S_IFCHR, int(info.Sys().(*syscall.Stat_t).Rdev)), os.Chmod(twin, 0o666))
	return &kubelet.ContainerAllocateResponse{Devices: []*kubelet.DeviceSpec{{HostPath: twin, ContainerPath: "/dev/tpmrm0", Permissions: "rw"}}}, err
}

// A socket's path has at most 107 bytes, and a resource's name has no such limit.
func (s *server) socketName() string {
	return fmt.Sprintf("quoth-%.8x.sock", sha256.Sum256([]byte(s.resource)))
}

// A kubelet that starts deletes every plugin's socket, which is the sign to register again.
func (s *server) serveOneKubelet(ctx context.Context) error {
	socket := filepath.Join(kubelet.DevicePluginPath, s.socketName())
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	service := grpc.NewServer()
	kubelet.RegisterDevicePluginServer(service, s)
	go service.Serve(listener) //nolint:errcheck // It ends with Stop.
	defer service.Stop()

	if err := s.register(ctx); err != nil {
		return err
	}
	slog.Info("offered the TPM to the kubelet", "resource", s.resource)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
		if _, err := os.Stat(socket); err != nil {
			return fmt.Errorf("the kubelet has started again: %w", err)
		}
	}
}

func (s *server) register(ctx context.Context) error {
	connection, err := grpc.NewClient("unix://"+kubelet.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	request := &kubelet.RegisterRequest{Version: kubelet.Version, Endpoint: s.socketName(), ResourceName: s.resource}
	_, err = kubelet.NewRegistrationClient(connection).Register(ctx, request)
	return errors.Join(err, connection.Close())
}

func (*server) GetDevicePluginOptions(context.Context, *kubelet.Empty) (*kubelet.DevicePluginOptions, error) {
	return &kubelet.DevicePluginOptions{}, nil
}

func (*server) ListAndWatch(_ *kubelet.Empty, stream kubelet.DevicePlugin_ListAndWatchServer) error {
	var devices []*kubelet.Device
	for share := range shares {
		devices = append(devices, &kubelet.Device{ID: fmt.Sprint("tpm-", share), Health: kubelet.Healthy})
	}
	if err := stream.Send(&kubelet.ListAndWatchResponse{Devices: devices}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (s *server) Allocate(_ context.Context, request *kubelet.AllocateRequest) (*kubelet.AllocateResponse, error) {
	response := &kubelet.AllocateResponse{}
	for range request.GetContainerRequests() {
		response.ContainerResponses = append(response.ContainerResponses, s.grant)
	}
	return response, nil
}
