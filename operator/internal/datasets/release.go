package datasets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"quoth.invalid/quoth/operator/internal/errand"
	"quoth.invalid/quoth/operator/internal/logview"
	"quoth.invalid/quoth/operator/internal/progress"
)

// requireRelease holds back pods whose receipts every client would refuse. They run the operator's
// own image, so their enclave is at hand.
func (r *Reconciler) requireRelease(ctx context.Context, log *logview.Snapshot, scheme string) error {
	digest, err := r.enclaveDigest(scheme)
	if err != nil {
		return err
	}
	switch release := log.Listing("enclave/" + digest); {
	case release.IsLive():
		return nil
	case release != nil && release.State == logview.Revoked:
		return progress.Stalled("EnclaveRevoked", "this image's enclave %s was revoked", digest)
	case !r.Settings.ReleaseEnclaves:
		return progress.Stalled("EnclaveNotReleased", "run `quoth release %s --scheme %s`", digest, scheme)
	}
	_, err = r.Errands.Run(ctx, errand.Errand{Activity: "Release", Arguments: []string{"release", digest, "--scheme", scheme}})
	return cmp.Or(err, progress.Waiting("ReleaseRunning", "the release is on its way to the log"))
}

// The image is read-only, so each enclave is hashed once.
func (r *Reconciler) enclaveDigest(scheme string) (string, error) {
	if digest, ok := r.enclaveDigests.Load(scheme); ok {
		return digest.(string), nil
	}
	executable, err := os.ReadFile(answeringEnclave(scheme))
	if err != nil {
		return "", err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(executable))
	r.enclaveDigests.Store(scheme, digest)
	return digest, nil
}
