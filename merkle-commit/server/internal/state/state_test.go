package state

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
	"quoth.invalid/quoth/merkle-commit/server/internal/rules"
)

// The leaves and the root are compared with Rust's in merkle-commit/tests/parity.

type fileSet map[Hash]bool

func (f fileSet) Put(name Hash, _ []byte) { f[name] = true }
func (f fileSet) Drop(name Hash)          { delete(f, name) }

func TestAMapThatWasEditedHasTheFilesOfOneBuiltAfresh(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edited, kept, leaves := &node{}, fileSet{}, map[position][]byte{}
	for step := range 3000 {
		// These hashes share long prefixes, so that chains of branches form and collapse.
		at := position{kind: byte(random.IntN(2))}
		at.hash[0], at.hash[2], at.hash[31] = byte(random.IntN(3)), byte(random.IntN(2)), byte(random.IntN(2))
		if random.IntN(2) == 0 {
			edited.remove(at, 0, kept)
			delete(leaves, at)
		} else {
			leaves[at] = fmt.Append(nil, at, random.IntN(2))
			edited.leafAt(at, 0).write(leaves[at], kept)
		}
		if random.IntN(4) > 0 {
			continue
		}
		fresh, needed := &node{}, fileSet{}
		for at, leaf := range leaves {
			fresh.leafAt(at, 0).write(leaf, needed)
		}
		if edited.rehash(kept) != fresh.rehash(needed) || !maps.Equal(kept, needed) {
			t.Fatalf("after step %d it has %d files, and should have %d", step, len(kept), len(needed))
		}
	}
}

func TestAPathEndsWhereTheFullTilesDo(t *testing.T) {
	var tree Tree
	reference := testonly.New(rfc6962.DefaultHasher)
	for _, test := range []struct{ size, index, hashes uint64 }{
		{255, 7, 0}, {256, 255, 8}, {300, 256, 0}, {65535, 300, 8}, {65536, 300, 16}, {65800, 65536, 8}, {65800, 65792, 0},
	} {
		for tree.Size() < test.size {
			entry := fmt.Append(nil, tree.Size())
			tree.Append(entry)
			reference.AppendData(entry)
		}
		whole, _ := reference.InclusionProof(test.index, test.size)
		path, root := tree.pathInFullTiles(test.index), tree.Root()
		if uint64(len(path)) != test.hashes {
			t.Fatalf("%v: the path has %d hashes", test, len(path))
		}
		joined := slices.Concat(path, whole[len(path):])
		if err := proof.VerifyInclusion(rfc6962.DefaultHasher, test.index, test.size, reference.LeafHash(test.index), joined, root[:]); err != nil {
			t.Fatalf("%v: %v", test, err)
		}
	}
}

// The fixture fails this test if the saved fields change while snapshotFormat does not.
func TestASnapshotLoadsOnlyIfItIsWholeAndOfThisLog(t *testing.T) {
	saved, err := os.ReadFile("testdata/replay-v1")
	if err != nil {
		t.Fatal(err)
	}
	root, err := keys.ParsePublic("root+d390f926+AVRog3qyqdJrtJ3ZYG98cEEOmW0gGDyvHnnKebaExFdm", keys.Note)
	if err != nil {
		t.Fatal(err)
	}
	load := func(origin string, snapshot []byte) (*Replay, error) {
		replay := NewReplay(origin, root, rules.DefaultLimits)
		return replay, replay.Load(bytes.NewReader(snapshot), int64(len(snapshot)))
	}
	const origin = "log.example/vectors"
	replay, err := load(origin, saved)
	if err != nil {
		t.Fatal(err)
	}
	if found := fmt.Sprintf("%x", replay.Commit(NoFiles{}).StateRoot); found != "e60898bacefe3a1cc15648ff23bc1c74c297d783b444c6d1ce5c57aabe86cbd9" {
		t.Fatalf("the state root is %s", found)
	}

	flipped := bytes.Clone(saved)
	flipped[len(flipped)/2] ^= 1
	later := bytes.Replace(saved[:len(saved)-sha256.Size], []byte("v1/replay"), []byte("v2/replay"), 1)
	sum := sha256.Sum256(later)
	for name, snapshot := range map[string][]byte{"empty": nil, "short": saved[:len(saved)-1], "flipped": flipped, "later": append(later, sum[:]...)} {
		if _, err := load(origin, snapshot); err == nil {
			t.Errorf("the %s snapshot loaded", name)
		}
	}
	if _, err := load("other", saved); err == nil {
		t.Error("it loaded for another log")
	}
}
