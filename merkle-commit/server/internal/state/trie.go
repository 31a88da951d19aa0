package state

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

const (
	leafTag   = 0
	branchTag = 1
	digitBits = 6
)

// A subject's first digit is its place in this list.
var kinds = []string{"key", "dataset", "audit", "enclave", "platform", "node"}

// position is where a subject lies in the map.
type position struct {
	kind byte
	hash Hash
}

func positionOf(subject string) (position, bool) {
	class, _, _ := strings.Cut(subject, "/")
	kind := slices.Index(kinds, class)
	return position{byte(kind), sha256.Sum256([]byte(subject))}, kind >= 0
}

// bit is the position's digit at this depth, as a bit of a branch's bitmap.
func (p position) bit(depth int) uint64 {
	if depth == 0 {
		return 1 << p.kind
	}
	start := (depth - 1) * digitBits
	var window [2]byte
	copy(window[:], p.hash[start/8:])
	return 1 << (binary.BigEndian.Uint16(window[:]) << (start % 8) >> (16 - digitBits))
}

// node is one file of the map: a leaf if it has a position, and otherwise a branch.
type node struct {
	// name is the file's hash, or zero before it is first written.
	name     Hash
	position *position

	bitmap   uint64
	children []*node
	// isHashed is false for a branch below which something may have changed.
	isHashed bool
}

// leafAt finds or makes the leaf at a position below this branch.
func (n *node) leafAt(at position, depth int) *node {
	n.isHashed = false
	place, exists := n.find(at.bit(depth))
	if !exists {
		n.bitmap |= at.bit(depth)
		n.children = slices.Insert(n.children, place, &node{position: &at})
	}
	child := n.children[place]
	if child.position != nil {
		if *child.position == at {
			return child
		}
		child = &node{bitmap: child.position.bit(depth + 1), children: []*node{child}}
		n.children[place] = child
	}
	return child.leafAt(at, depth+1)
}

// remove deletes the leaf at a position below this branch, if there is one.
func (n *node) remove(at position, depth int, files Files) {
	place, exists := n.find(at.bit(depth))
	if !exists {
		return
	}
	n.isHashed = false
	child := n.children[place]
	if child.position == nil {
		child.remove(at, depth+1, files)
		// A prefix that only one subject has is that subject's leaf.
		if len(child.children) == 1 && child.children[0].position != nil {
			child.drop(files)
			n.children[place] = child.children[0]
		}
	} else if *child.position == at {
		child.drop(files)
		n.bitmap &^= at.bit(depth)
		n.children = slices.Delete(n.children, place, place+1)
	}
}

func (n *node) find(bit uint64) (place int, exists bool) {
	return bits.OnesCount64(n.bitmap & (bit - 1)), n.bitmap&bit != 0
}

// rehash writes the branches that have changed, children first, and returns this node's name.
func (n *node) rehash(files Files) Hash {
	if n.position == nil && !n.isHashed {
		content := binary.BigEndian.AppendUint64([]byte{branchTag}, n.bitmap)
		for _, child := range n.children {
			name := child.rehash(files)
			content = append(content, name[:]...)
		}
		n.write(content, files)
		n.isHashed = true
	}
	return n.name
}

func (n *node) write(content []byte, files Files) {
	if name := sha256.Sum256(content); name != n.name {
		n.drop(files)
		n.name = name
		files.Put(name, content)
	}
}

func (n *node) drop(files Files) {
	if n.name != (Hash{}) {
		files.Drop(n.name)
	}
}
