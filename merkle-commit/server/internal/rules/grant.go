package rules

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"quoth.invalid/quoth/merkle-commit/server/internal/keys"
)

// grant gives a key a role.
type grant struct {
	key       keys.Public
	role      role
	expiresAt uint64
}

// role returns the highest level at which its holder may sign entries about a subject, or "" if it may not.
type role func(holder keys.Public, about subject) level

// level is dev, host or sealed. It says which attackers cannot forge a receipt.
type level string

const sealed level = "sealed"

var (
	levels       = []level{"", "dev", "host", sealed}
	levelPattern = whole(`dev|host|sealed`)
)

func (l *level) UnmarshalText(text []byte) error { return match(l, text, levelPattern, "a level") }

func (l level) below(other level) bool { return slices.Index(levels, l) < slices.Index(levels, other) }

func (l level) provided(holds bool) level {
	if holds {
		return l
	}
	return ""
}

// duty is a kind of entry that a platform key may be granted.
type duty string

var (
	dutyPattern = whole(`release|platform|node`)
	dutyByClass = map[string]duty{"enclave": "release", "platform": "platform", "node": "node"}
)

func (d *duty) UnmarshalText(text []byte) error { return match(d, text, dutyPattern, "a duty") }

func parseGrant(body string) (grant, error) {
	fields, err := decodeExactly[struct {
		Key       string          `json:"key"`
		Role      json.RawMessage `json:"role"`
		ExpiresAt uint64          `json:"expires_at"`
	}](body)
	if err != nil {
		return grant{}, err
	}
	key, err := keys.ParsePublic(fields.Key, keys.Note)
	if err != nil {
		return grant{}, err
	}
	role, err := parseRole(string(fields.Role))
	return grant{key, role, fields.ExpiresAt}, err
}

func parseRole(text string) (role, error) {
	switch text {
	case `"publisher_of_all"`:
		return func(_ keys.Public, about subject) level { return sealed.provided(about.isPublishers()) }, nil
	case `"auditor"`:
		return func(holder keys.Public, about subject) level {
			_, auditor, _ := strings.Cut(about.id, "/")
			return sealed.provided(about.class == "audit" && auditor == holder.Label())
		}, nil
	}
	if publisher, err := decodeExactly[struct {
		Of list[name] `json:"publisher_of"`
	}](text); err == nil {
		return func(_ keys.Public, about subject) level {
			return sealed.provided(about.isPublishers() && slices.Contains(publisher.Of, name(about.id)))
		}, nil
	}
	if team, err := decodeExactly[struct {
		Platform struct {
			Duties   list[duty] `json:"duties"`
			MaxLevel level      `json:"max_level"`
		} `json:"platform"`
	}](text); err == nil {
		return func(_ keys.Public, about subject) level {
			needed, known := dutyByClass[about.class]
			return team.Platform.MaxLevel.provided(known && slices.Contains(team.Platform.Duties, needed))
		}, nil
	}
	return nil, errors.New("the role is unknown or malformed")
}

// isPublishers reports whether the subject is one for which its dataset's publishers sign.
func (s subject) isPublishers() bool { return s.class == "dataset" || s.class == "retirement" }

func (g grant) fits(about subject, _ history) error {
	if about != (subject{"key", g.key.Label()}) {
		return errors.New("the grant is to another key than its subject")
	}
	return nil
}
