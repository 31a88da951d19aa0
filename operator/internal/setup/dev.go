package setup

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	adminSecret = "quoth-dev-admin"
	makerSecret = "quoth-dev-tpm-maker"
	tlsSecret   = "quoth-dev-tls"
	objectsFile = "kubernetes.json"
)

// dev does what an administrator would do outside the cluster. One Secret is made first and the other objects are
// made from it, so a run that is cut short can be repeated without mixing two sets of keys.
func (s Setup) dev(ctx context.Context, gateway string, needsCertificate bool) error {
	if err := errors.Join(s.create(ctx, makerSecret, newAuthority(makerSecret).files()), s.copyToNodes(ctx, makerSecret, "quoth-tpm-maker")); err != nil {
		return err
	}
	admin, err := s.get(ctx, adminSecret)
	if apierrors.IsNotFound(err) {
		if admin.Data, err = s.initialise(ctx, gateway, needsCertificate); err == nil {
			err = s.Client.Create(ctx, s.secret(adminSecret, admin.Data))
		}
	}
	if err != nil {
		return err
	}
	var objects unstructured.UnstructuredList
	if err := objects.UnmarshalJSON(admin.Data[objectsFile]); err != nil {
		return fmt.Errorf("the Secret %s is damaged: %w", adminSecret, err)
	}
	for _, object := range objects.Items {
		object.SetNamespace(s.Settings.Namespace)
		if err := client.IgnoreAlreadyExists(s.Client.Create(ctx, &object)); err != nil {
			return err
		}
	}
	return nil
}

func (s Setup) initialise(ctx context.Context, gateway string, needsCertificate bool) (files, error) {
	folder, err := os.MkdirTemp("", "")
	if err != nil {
		return nil, err
	}
	origin := "quoth.invalid/dev/" + strings.ToLower(rand.Text()[:8])
	arguments := []string{"init", "--dir", folder, "--origin", origin, "--level=dev", "--gateway", gateway, "--no-outside-witness"}
	var authority []byte
	if needsCertificate {
		if authority, err = s.certifyGateway(ctx, gateway); err != nil {
			return nil, err
		}
		arguments = append(arguments, "--ca-file=/dev/stdin")
	}
	if _, err := s.quoth(ctx, authority, arguments...); err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(os.DirFS(folder)), writer.Close()); err != nil {
		return nil, err
	}
	data := files{"archive": archive.Bytes()}
	for _, path := range []string{objectsFile, "keys/publisher.key", "keys/store.token"} {
		if data[filepath.Base(path)], err = os.ReadFile(filepath.Join(folder, path)); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// certifyGateway returns the authority behind the gateway's certificate.
func (s Setup) certifyGateway(ctx context.Context, gateway string) ([]byte, error) {
	address, err := url.Parse(gateway)
	if err != nil {
		return nil, err
	}
	hosts := []string{"quoth-gateway", "quoth-gateway." + s.Settings.Namespace + ".svc", "localhost", "127.0.0.1", address.Hostname()}
	if err := s.create(ctx, tlsSecret, newAuthority("quoth-dev").issue(hosts...).files()); err != nil {
		return nil, err
	}
	secret, err := s.get(ctx, tlsSecret)
	return secret.Data["ca.crt"], err
}

// quoth runs the CLI with this input, and returns what it prints.
func (s Setup) quoth(ctx context.Context, input []byte, arguments ...string) (string, error) {
	command := exec.CommandContext(ctx, s.CLI, arguments...)
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("quoth %s: %w", arguments[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}
