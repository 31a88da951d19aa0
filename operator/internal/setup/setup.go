// Package setup makes the Secrets that the chart's parts share. It never replaces one that exists, so it can run at
// every upgrade, and an administrator can supply any of them by name.
package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
	"quoth.invalid/quoth/operator/internal/settings"
)

type files = map[string][]byte

// Setup works in the release's namespace, and copies what the node agent needs into the agent's.
type Setup struct {
	Client   client.Client
	Settings *settings.Settings
	// CLI is the path of `quoth`.
	CLI string
}

// Run takes the arguments that the chart gives. A step that fails does not hold the others back.
func (s Setup) Run(ctx context.Context, arguments []string) error {
	flags, pullSecrets := flag.NewFlagSet("setup", flag.ContinueOnError), map[string]string{}
	keylime := flags.Bool("keylime", false, "make the certificates between Keylime, the operator and the agents")
	valkey := flags.Bool("valkey", false, "make Valkey's password")
	store := flags.Bool("store", false, "make the tokens that read and that delete shards")
	devURL := flags.String("dev-url", "", "make a TPM maker, and do what `quoth init` does for this gateway")
	devTLS := flags.Bool("dev-tls", false, "make that gateway's certificate")
	flags.Func("pull-secret", "copy a Secret to the agent's namespace, as `NAME=COPY`", func(text string) error {
		name, copied, _ := strings.Cut(text, "=")
		pullSecrets[name] = copied
		return nil
	})
	err := flags.Parse(arguments)
	if err != nil {
		return err
	}

	for name, copied := range pullSecrets {
		err = errors.Join(err, s.copyToNodes(ctx, name, copied))
	}
	if *keylime {
		err = errors.Join(err, s.keylime(ctx))
	}
	if *valkey {
		password := rand.Text()
		err = errors.Join(err, s.create(ctx, "quoth-valkey", files{
			"url": fmt.Appendf(nil, "redis://:%s@quoth-valkey:6379", password), "valkey.conf": fmt.Appendf(nil, "requirepass %s\n", password),
		}))
	}
	if *store {
		for _, name := range []string{"quoth-store-reader", "quoth-store-pruner"} {
			err = errors.Join(err, s.create(ctx, name, files{"token": []byte(rand.Text())}))
		}
	}
	if *devURL != "" {
		err = errors.Join(err, s.dev(ctx, *devURL, *devTLS))
	}
	return errors.Join(err, s.separateWitnessKey(ctx))
}

// keylime keeps both ends' certificates in one Secret, so that they cannot come from two authorities.
func (s Setup) keylime(ctx context.Context) error {
	const name = "quoth-keylime-tls"
	authority := newAuthority("quoth-keylime authority")
	server := authority.issue("quoth-keylime", "quoth-keylime."+s.Settings.Namespace+".svc")
	data := authority.issue("operator").files()
	data["server.crt"], data["server.key"] = server.files()["tls.crt"], server.files()["tls.key"]
	if err := s.create(ctx, name, data); err != nil {
		return err
	}
	return s.copyToNodes(ctx, name, "quoth-keylime-ca", "ca.crt")
}

func (s Setup) create(ctx context.Context, name string, data files) error {
	return client.IgnoreAlreadyExists(s.Client.Create(ctx, s.secret(name, data)))
}

func (s Setup) get(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, s.Client.Get(ctx, client.ObjectKey{Namespace: s.Settings.Namespace, Name: name}, secret)
}

// copyToNodes copies some of a Secret's files, or all if none is named. It replaces an earlier copy.
func (s Setup) copyToNodes(ctx context.Context, name, copyName string, only ...string) error {
	original, err := s.get(ctx, name)
	if err != nil {
		return err
	}
	copied := s.secret(copyName, original.Data)
	copied.Namespace, copied.Type = s.Settings.NodeNamespace, original.Type
	if only != nil {
		copied.Type, copied.Data = corev1.SecretTypeOpaque, files{}
		for _, file := range only {
			copied.Data[file] = original.Data[file]
		}
	}
	if err = s.Client.Create(ctx, copied); apierrors.IsAlreadyExists(err) {
		return s.Client.Update(ctx, copied)
	}
	return err
}

func (s Setup) secret(name string, data files) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: s.Settings.Meta(name, quothv1.Labels("setup")), Data: data}
}
