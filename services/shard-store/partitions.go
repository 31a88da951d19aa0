package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
)

const (
	fileHeader = "quoth/v1/shard"
	// A partition's description is no larger than a manifest.
	maxDescriptionBytes = 1 << 20
)

var errNoList = errors.New("the file is not a list of partitions")

// rootSet is sorted, which takes a third of a map's memory.
type rootSet [][sha256.Size]byte

// readList gives the shards of all the partitions in a list, once the list hashes to its root.
func readList(dir, root string) (rootSet, error) {
	file, err := os.Open(filepath.Join(dir, root+".shard"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxDescriptionBytes)
	tree := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
	var shards rootSet
	for isList := lines.Scan() && lines.Text() == fileHeader; isList && lines.Scan(); {
		var description struct {
			Shards []rooted `json:"shards"`
		}
		if json.Unmarshal(lines.Bytes(), &description) != nil || tree.Append(rfc6962.DefaultHasher.HashLeaf(lines.Bytes()), nil) != nil {
			return nil, errNoList
		}
		for _, shard := range description.Shards {
			if digest, isDigest := parseRoot(shard.Root); isDigest {
				shards = append(shards, digest)
			}
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return nil, err
	}
	if found, _ := tree.GetRootHash(nil); lines.Err() != nil || shards == nil || hex.EncodeToString(found) != root {
		return nil, errNoList
	}
	slices.SortFunc(shards, compareRoots)
	return shards, nil
}

func (s rootSet) contains(root string) bool {
	if len(s) == 0 {
		return false
	}
	digest, isDigest := parseRoot(root)
	_, isFound := slices.BinarySearchFunc(s, digest, compareRoots)
	return isDigest && isFound
}

func parseRoot(text string) (digest [sha256.Size]byte, isDigest bool) {
	decoded, err := hex.DecodeString(text)
	copy(digest[:], decoded)
	return digest, err == nil && len(decoded) == len(digest)
}

func compareRoots(a, b [sha256.Size]byte) int { return bytes.Compare(a[:], b[:]) }
