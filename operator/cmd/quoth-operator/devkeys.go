package main

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"quoth.invalid/quoth/operator/internal/settings"
)

const (
	adminSecret = "quoth-dev-admin"
	objectsFile = "kubernetes.json"
)

// makeDevKeys does what an administrator would do outside the cluster. One Secret is made first and
// the other objects are made from it, so a run that is cut short can be repeated without mixing two sets of keys.
func makeDevKeys(ctx context.Context, kube client.Client, arguments []string) error {
	admin := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: adminSecret}}
	err := kube.Get(ctx, client.ObjectKeyFromObject(admin), admin)
	if apierrors.IsNotFound(err) {
		if admin.Data, err = initialise(ctx, arguments); err == nil {
			err = kube.Create(ctx, admin)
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
		if err := client.IgnoreAlreadyExists(kube.Create(ctx, &object)); err != nil {
			return err
		}
	}
	return nil
}

func initialise(ctx context.Context, arguments []string) (map[string][]byte, error) {
	folder, err := os.MkdirTemp("", "")
	if err != nil {
		return nil, err
	}
	if err := cli(ctx, append([]string{"init", "--dir", folder}, arguments...)); err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := writer.AddFS(os.DirFS(folder)); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	files := map[string][]byte{"archive": archive.Bytes()}
	for _, path := range []string{objectsFile, "keys/publisher.key", "keys/store.token"} {
		if files[filepath.Base(path)], err = os.ReadFile(filepath.Join(folder, path)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func cli(ctx context.Context, arguments []string) error {
	command := exec.CommandContext(ctx, settings.CLI, arguments...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("quoth %s: %w", arguments[0], err)
	}
	return nil
}
