package rules

import (
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
)

// snapshot starts a saved registry. One savedHistory follows it for each subject.
type snapshot struct {
	Origin, Root string
	Used         Room
	Left         map[string]Room
	// Manifests maps a key's label to the hashes of the manifests that it was the last to sign.
	Manifests map[string][]byte
	Subjects  int
}

type savedHistory struct {
	Class, ID string
	History   history
}

// Save writes all that [Registry.Load] needs.
func (r *Registry) Save(encoder *gob.Encoder) error {
	saved := snapshot{r.origin, r.root.String(), r.accounts.used, r.accounts.left, map[string][]byte{}, len(r.histories)}
	for hash, signer := range r.manifests {
		saved.Manifests[signer] = append(saved.Manifests[signer], hash[:]...)
	}
	if err := encoder.Encode(saved); err != nil {
		return err
	}
	for about, past := range r.histories {
		if err := encoder.Encode(savedHistory{about.class, about.id, past}); err != nil {
			return err
		}
	}
	return nil
}

// Load fills an empty registry, and checks no entry again. After an error the registry is of no use.
func (r *Registry) Load(decoder *gob.Decoder) error {
	saved := snapshot{Left: r.accounts.left}
	if err := decoder.Decode(&saved); err != nil {
		return err
	}
	if saved.Origin != r.origin || saved.Root != r.root.String() {
		return errors.New("it is of another log, or was made with another root key")
	}
	r.accounts.used = saved.Used
	for signer, hashes := range saved.Manifests {
		for hash := range slices.Chunk(hashes, len(manifestHash{})) {
			r.manifests[manifestHash(hash)] = signer
		}
	}
	for range saved.Subjects {
		var next savedHistory
		if err := decoder.Decode(&next); err != nil {
			return err
		}
		if err := r.restore(subject{next.Class, next.ID}, next.History); err != nil {
			return fmt.Errorf("%s/%s: %w", next.Class, next.ID, err)
		}
	}
	for about := range r.histories {
		if about.class == "audit" && !r.isPast(about.audited()) {
			r.audits[about.audited()] = append(r.audits[about.audited()], about)
		}
	}
	return nil
}

func (r *Registry) restore(about subject, past history) error {
	if about.class == "key" && past.Current != nil {
		entry, err := parseEntry(past.Current.Signed)
		if err != nil {
			return err
		}
		grant, err := parseGrant(entry.body)
		if err != nil {
			return err
		}
		past.grant = &grant
	}
	for _, version := range past.Versions {
		r.recent[version.Hash] = about
	}
	r.histories[about] = past
	return nil
}
