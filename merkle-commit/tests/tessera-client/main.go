// Command tessera-client reads a log with Tessera's client and none of Quoth's code, for the tests.
//
//	tessera-client FOLDER-OR-URL LOG-KEY WITNESS-KEY [EARLIER-CHECKPOINT-FILE...]
//
// It proves every entry's inclusion, and the consistency of every earlier checkpoint, from the tiles
// of hashes. Then it prints the size and the root.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/transparency-dev/formats/log"
	cosignature "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api/layout"
	"github.com/transparency-dev/tessera/client"
	"golang.org/x/mod/sumdb/note"
)

type fetcher interface {
	ReadCheckpoint(ctx context.Context) ([]byte, error)
	ReadTile(ctx context.Context, level, index uint64, partial uint8) ([]byte, error)
	ReadEntryBundle(ctx context.Context, index uint64, partial uint8) ([]byte, error)
}

func main() {
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3], os.Args[4:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, location, logKey, witnessKey string, earlier []string) error {
	source, err := open(location)
	if err != nil {
		return err
	}
	logVerifier, err := note.NewVerifier(logKey)
	if err != nil {
		return err
	}
	witness, err := cosignature.NewVerifierForCosignatureV1(witnessKey)
	if err != nil {
		return err
	}
	verify := func(signed []byte, err error) (*log.Checkpoint, error) {
		if err != nil {
			return nil, err
		}
		checkpoint, _, opened, err := log.ParseCheckpoint(signed, logVerifier.Name(), logVerifier, witness)
		if err == nil && len(opened.Sigs) != 2 {
			err = errors.New("the checkpoint is not cosigned")
		}
		return checkpoint, err
	}
	latest, err := verify(source.ReadCheckpoint(ctx))
	if err != nil {
		return err
	}
	proofs, err := client.NewProofBuilder(ctx, latest.Size, source.ReadTile)
	if err != nil {
		return err
	}
	if err := proveEntries(ctx, source, proofs, latest); err != nil {
		return err
	}
	for _, path := range earlier {
		old, err := verify(os.ReadFile(path))
		if err != nil {
			return err
		}
		hashes, err := proofs.ConsistencyProof(ctx, old.Size, latest.Size)
		if err == nil {
			err = proof.VerifyConsistency(rfc6962.DefaultHasher, old.Size, latest.Size, hashes, old.Hash, latest.Hash)
		}
		if err != nil {
			return fmt.Errorf("%s conflicts with the log: %w", path, err)
		}
	}
	fmt.Printf("%d %x\n", latest.Size, latest.Hash)
	return nil
}

func open(location string) (fetcher, error) {
	if !strings.HasPrefix(location, "http://") {
		return client.FileFetcher{Root: location}, nil
	}
	prefix, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	return client.NewHTTPFetcher(prefix, nil)
}

func proveEntries(ctx context.Context, source fetcher, proofs *client.ProofBuilder, latest *log.Checkpoint) error {
	for tile := range layout.Range(0, latest.Size, latest.Size) {
		bundle, err := client.GetEntryBundle(ctx, source.ReadEntryBundle, tile.Index, latest.Size)
		if err != nil {
			return err
		}
		for offset := range uint64(tile.N) {
			index := tile.Index*layout.EntryBundleWidth + offset
			hashes, err := proofs.InclusionProof(ctx, index)
			if err == nil {
				leaf := rfc6962.DefaultHasher.HashLeaf(bundle.Entries[offset])
				err = proof.VerifyInclusion(rfc6962.DefaultHasher, index, latest.Size, leaf, hashes, latest.Hash)
			}
			if err != nil {
				return fmt.Errorf("entry %d is not proven: %w", index, err)
			}
		}
	}
	return nil
}
