package quoth

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"
)

// Get looks up one key. The keys of an index dataset are decimal numbers from 0.
// The status is [Found] or [Absent]: a key that the dataset's rule refuses is [ErrBadInput].
func (c *Client) Get(ctx context.Context, dataset, key string, options ...Option) (*Answer, error) {
	matches, err := c.GetMany(ctx, dataset, []string{key}, options...)
	if err != nil {
		return nil, err
	}
	switch item := matches.Items[0]; item.Status {
	case Invalid:
		return nil, blame(ErrBadInput, errors.New(item.Cause))
	case Unresolved:
		return nil, blame(ErrBadInput, errors.New("the key is unresolved: the request had no room for it"))
	default:
		return &Answer{item, matches.Proof, matches.Bundle}, nil
	}
}

// GetMany looks up several keys, and gives each a status. The server sees how many there are.
func (c *Client) GetMany(ctx context.Context, dataset string, keys []string, options ...Option) (*Matches, error) {
	return c.search(ctx, "get", dataset, keys, choose(options))
}

// Intersect finds which of the items are in a set, and their labels. The server sees how many there are.
func (c *Client) Intersect(ctx context.Context, set string, items []string, options ...Option) (*Matches, error) {
	return c.search(ctx, "intersect", set, items, choose(options))
}

// Eval evaluates a circuit once for each set of inputs. The server sees neither inputs nor outputs.
func (c *Client) Eval(ctx context.Context, circuit string, inputs []Values, options ...Option) (*Evaluated, error) {
	arguments := struct {
		Dataset string   `json:"dataset"`
		Inputs  []Values `json:"inputs"`
		choices
	}{circuit, append([]Values{}, inputs...), choose(options)}
	return ask[Evaluated](ctx, c, "eval", arguments, arguments.token)
}

// Verify checks a bundle under this client's trust and policy. Nothing is contacted.
func (c *Client) Verify(ctx context.Context, bundle []byte) (*VerifiedBundle, error) {
	verified, err := ask[struct {
		Matches
		SavedAt int64 `json:"saved_at"`
	}](ctx, c, "verify", map[string][]byte{"bundle": append([]byte{}, bundle...)}, nil)
	if err != nil {
		return nil, err
	}
	return &VerifiedBundle{time.Unix(verified.SavedAt, 0), verified.Items, verified.Proof}, nil
}

// Datasets lists every dataset in the log. No server is contacted.
func (c *Client) Datasets(ctx context.Context) ([]Dataset, error) {
	var listed struct {
		Datasets []Dataset `json:"datasets"`
	}
	err := c.call(ctx, "datasets", struct{}{}, nil, &listed)
	return listed.Datasets, err
}

// Normalize gives the bytes that a key stands for under a dataset's rule, such as "email/v1".
func (c *Client) Normalize(ctx context.Context, rule, key string) ([]byte, error) {
	if err := ensureText(key); err != nil {
		return nil, err
	}
	var normalized struct {
		Key []byte `json:"key_base64"`
	}
	err := c.call(ctx, "normalize", map[string]string{"rule": rule, "key": key}, nil, &normalized)
	return normalized.Key, err
}

// RotateKeys forgets the keys that reuse_keys keeps, and resumes any dataset that a forged reply stopped.
func (c *Client) RotateKeys(ctx context.Context) error {
	c.instances.hasFailedCheck.Store(false)
	return c.call(ctx, "rotate_keys", struct{}{}, nil, nil)
}

func (c *Client) search(ctx context.Context, method, dataset string, keys []string, chosen choices) (*Matches, error) {
	if err := ensureText(keys...); err != nil {
		return nil, err
	}
	arguments := struct {
		Dataset string   `json:"dataset"`
		Keys    []string `json:"keys"`
		choices
	}{dataset, append([]string{}, keys...), chosen}
	return ask[Matches](ctx, c, method, arguments, chosen.token)
}

func ask[Result any](ctx context.Context, c *Client, method string, arguments any, token *string) (*Result, error) {
	result := new(Result)
	if err := c.call(ctx, method, arguments, token, result); err != nil {
		return nil, err
	}
	return result, nil
}

// JSON would replace the faulty bytes, and another key would be asked.
func ensureText(keys ...string) error {
	for index, key := range keys {
		if !utf8.ValidString(key) {
			return blame(ErrBadInput, fmt.Errorf("key %d is not valid UTF-8", index+1))
		}
	}
	return nil
}
