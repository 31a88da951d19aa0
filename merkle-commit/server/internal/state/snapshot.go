package state

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"slices"
)

// Change this whenever the rules or the saved fields change. An old snapshot is then replayed afresh.
const snapshotFormat = "quoth/v1/replay\n"

// Save writes a snapshot: its format, the entries' hashes and the registry, and then the SHA-256 of all that.
func (r *Replay) Save(to io.Writer) error {
	sum := sha256.New()
	buffered := bufio.NewWriter(io.MultiWriter(to, sum))
	_, err := buffered.WriteString(snapshotFormat)
	encoder := gob.NewEncoder(buffered)
	if err := errors.Join(err, encoder.Encode(r.tree.Row(0)), r.Registry.Save(encoder), buffered.Flush()); err != nil {
		return err
	}
	_, err = to.Write(sum.Sum(nil))
	return err
}

// Load makes an empty replay that of a snapshot of this many bytes. After an error the replay is of no use.
func (r *Replay) Load(snapshot io.ReaderAt, size int64) error {
	content, sum, saved := io.NewSectionReader(snapshot, 0, max(size-sha256.Size, 0)), sha256.New(), Hash{}
	_, err := io.Copy(sum, content)
	if _, endErr := snapshot.ReadAt(saved[:], content.Size()); err != nil || endErr != nil || !bytes.Equal(sum.Sum(nil), saved[:]) {
		return errors.New("it is damaged")
	}
	buffered := bufio.NewReader(io.NewSectionReader(content, 0, content.Size()))
	if line, _ := buffered.ReadString('\n'); line != snapshotFormat {
		return errors.New("it is from another release")
	}
	var hashes []byte
	decoder := gob.NewDecoder(buffered)
	if err := decoder.Decode(&hashes); err != nil {
		return err
	}
	for hash := range slices.Chunk(hashes, sha256.Size) {
		r.tree.appendHash(hash)
	}
	if err := r.Registry.Load(decoder); err != nil {
		return err
	}
	// A snapshot does not say which subjects are in the last tile.
	for subject := range r.Registry.Subjects() {
		if _, isListed := r.Registry.Standing(subject); isListed {
			r.stale[subject], r.inLastTile[subject] = true, true
		}
	}
	return nil
}
