package setup

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	quothv1 "quoth.invalid/quoth/operator/api/v1"
)

// separateWitnessKey migrates the keys that release 0.1.0 stored, in which the log's Secret holds the witness's key too.
// That copy stays, since a rollback needs it. No pod of this release mounts it.
func (s Setup) separateWitnessKey(ctx context.Context) error {
	const file = "witness.key"
	logKeys, err := s.get(ctx, "quoth-log-keys")
	key := logKeys.Data[file]
	if key == nil {
		return client.IgnoreNotFound(err)
	}
	log, logErr := s.quoth(ctx, logKeys.Data["log.key"], "key", "show", "/dev/stdin")
	witness, witnessErr := s.quoth(ctx, key, "key", "show", "/dev/stdin")
	if err := errors.Join(logErr, witnessErr); err != nil {
		return err
	}
	witnesses := &corev1.ConfigMap{
		ObjectMeta: s.Settings.Meta("quoth-witnesses", quothv1.Labels("setup")),
		Data:       map[string]string{"log-key": log, "witnesses": witness + "=http://quoth-witness:7884\n"},
	}
	return errors.Join(client.IgnoreAlreadyExists(s.Client.Create(ctx, witnesses)), s.create(ctx, "quoth-witness-key", files{file: key}))
}
