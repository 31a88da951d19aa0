package datasets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"quoth.invalid/quoth/operator/internal/clijob"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// requireRelease fails until the log has released the version's enclaves, since clients would refuse their
// receipts. Query pods run the operator's own image, so the operator can hash the enclaves itself.
func (r *Reconciler) requireRelease(ctx context.Context, log *logview.Snapshot, version logview.Version) error {
	if version.Enclave != version.KeyedEnclave {
		if err := r.requireReleaseOf(ctx, log, version.Enclave, "--scheme", version.Scheme); err != nil {
			return err
		}
	}
	if version.KeyedEnclave == "" {
		return nil
	}
	return r.requireReleaseOf(ctx, log, version.KeyedEnclave, "--scheme", version.Scheme, "--keyed")
}

func (r *Reconciler) requireReleaseOf(ctx context.Context, log *logview.Snapshot, program string, options ...string) error {
	digest, err := r.enclaveDigest(program)
	if err != nil {
		return err
	}
	arguments := append([]string{"release", digest}, options...)
	switch release := log.Listing("enclave/" + digest); {
	case release.IsLive():
		return nil
	case release != nil && release.State == logview.Revoked:
		return progress.Stalled("EnclaveRevoked", "this image's enclave %s was revoked", digest)
	case !r.Settings.ReleaseEnclaves:
		return progress.Stalled("EnclaveNotReleased", "run `quoth %s`", strings.Join(arguments, " "))
	}
	_, err = r.Jobs.Run(ctx, clijob.CliJob{Activity: "Release", Arguments: arguments})
	return cmp.Or(err, progress.Waiting("ReleaseRunning", "the release is on its way to the log"))
}

// The image is read-only, so each enclave is hashed once.
func (r *Reconciler) enclaveDigest(name string) (string, error) {
	if digest, ok := r.enclaveDigests.Load(name); ok {
		return digest.(string), nil
	}
	executable, err := os.ReadFile(filepath.Join(r.Programs, name))
	if err != nil {
		return "", err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(executable))
	r.enclaveDigests.Store(name, digest)
	return digest, nil
}
