package quoth_test

import (
	"crypto/sha3"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	quoth "quoth.invalid/quoth/client-sdk/go"
)

func record(index int) []byte {
	return sha3.SumSHAKE128([]byte(strconv.Itoa(index)), 256)
}

func TestEveryFormOfValueAndStatus(t *testing.T) {
	for _, protocol := range []string{"grpc", "rest"} {
		client, ctx := open(t, config(t, "honest", `protocol = "`+protocol+`"`)), t.Context()
		matches := must(client.GetMany(ctx, "people", []string{"Zoë@example.org", "eve@example.org", "secret"}))(t)
		equal(t, matches.Items, []quoth.Item{
			{Key: "Zoë@example.org", Status: quoth.Found, Value: quoth.Value{Fields: map[string]string{"city": "Köln", "role": "guest"}}},
			{Key: "eve@example.org", Status: quoth.Absent},
			{Key: "secret", Status: quoth.Invalid, Cause: "the key is not an email address"},
		})
		proof := matches.Proof
		equal(t, []any{proof.Dataset, proof.Level, proof.Proven, len(proof.Receipts)}, []any{"people", quoth.Dev, true, 2})
		equal(t, must(client.Get(ctx, "records", "7"))(t).Raw, record(7))
		equal(t, must(client.Get(ctx, "repeats", "a"))(t).Value.List, []quoth.Value{{Text: "x"}, {Text: "y"}})
	}
}

func TestOptionsHoldForOneCall(t *testing.T) {
	client, ctx := open(t, config(t, "honest")), t.Context()
	equal(t, must(client.Get(ctx, "desks", "(202) 555-0143", quoth.Region("US")))(t).Value.Text, "Desk")
	_, err := client.Get(ctx, "desks", "(202) 555-0143")
	failed(t, err, quoth.ErrBadInput, "calling code")
	equal(t, must(client.Get(ctx, "blocked", "https://x.ads.example/a", quoth.Parents()))(t).Matched, "ads.example")
	equal(t, must(client.Get(ctx, "quartered", "k7", quoth.MaxRevealedBits(2)))(t).Proof.RevealedBits, 2)
	_, err = client.Get(ctx, "quartered", "k7")
	failed(t, err, quoth.ErrBadInput, "set max_revealed_bits to 2")
}

func TestIntersectionsCircuitsAndTheirBundles(t *testing.T) {
	client, ctx := open(t, config(t, "honest")), t.Context()
	matches := must(client.Intersect(ctx, "members", []string{"ann@example.org", "eve@example.org"}, quoth.Save()))(t)
	equal(t, []any{matches.Items[0].Value.Text, matches.Items[1].Status}, []any{"Oslo", quoth.Absent})
	verified := must(client.Verify(ctx, matches.Bundle))(t)
	equal(t, verified.Items, matches.Items)
	equal(t, time.Since(verified.SavedAt).Round(time.Hour), 0)

	evaluated := must(client.Eval(ctx, "negation", []quoth.Values{{"x": {3}, "y": {-5, 7}}}, quoth.Save()))(t)
	equal(t, evaluated.Outputs, []quoth.Values{{"a": {-3}, "b": {5, -7}}})
	equal(t, must(client.Verify(ctx, evaluated.Bundle))(t).Proof, evaluated.Proof)

	people := quoth.Dataset{Name: "people", Version: 1, Kind: "keyword", Rule: "email/v1", KeyParts: 1, Records: 2, Partitions: 1}
	equal(t, slices.Contains(must(client.Datasets(ctx))(t), people), true)
}

func TestKeyedCircuitsNeedConsentAndGiveDecimalsAndFloats(t *testing.T) {
	inputs := []quoth.Values{{"x": {1.5}, "y": {-4, 0}}}
	_, err := open(t, config(t, "honest")).Eval(t.Context(), "ratio", inputs)
	equal(t, err != nil && strings.Contains(err.Error(), "allow_keyed_enclaves"), true)

	client := open(t, config(t, "keyed"))
	ratio := must(client.Eval(t.Context(), "ratio", inputs))(t)
	equal(t, ratio.Outputs, []quoth.Values{{"a": {0.75}, "b": {-0.375, math.Inf(1)}}})
	cube := must(client.Eval(t.Context(), "cube", []quoth.Values{{"x": {1.5}}}))(t)
	equal(t, cube.Outputs, []quoth.Values{{"y": {3.45}}})
	equal(t, ratio.Proof.KeyShared && cube.Proof.KeyShared, true)
}

func TestConcurrentCallersGetTheirOwnAnswers(t *testing.T) {
	client := open(t, config(t, "honest"))
	var callers sync.WaitGroup
	for index := range 40 {
		callers.Go(func() {
			answer, err := client.Get(t.Context(), "records", strconv.Itoa(index))
			if err != nil || !slices.Equal(answer.Raw, record(index)) {
				t.Errorf("record %d is wrong: %v", index, err)
			}
		})
	}
	callers.Wait()
}

func TestBadInput(t *testing.T) {
	client, ctx := open(t, config(t, "honest")), t.Context()
	_, err := client.Intersect(ctx, "breached", []string{"qwerty", "caf\xe9"})
	failed(t, err, quoth.ErrBadInput, "key 2 is not valid UTF-8")
	_, err = client.GetMany(ctx, "ports", nil)
	failed(t, err, quoth.ErrBadInput, "nothing to ask")
	_, err = client.Get(ctx, "ports", "22", quoth.Region("XX"))
	failed(t, err, quoth.ErrBadInput, "there is no region")
	_, err = client.Verify(ctx, nil)
	failed(t, err, quoth.ErrBadInput, "not a bundle")
	client.Close()
	_, err = client.Datasets(ctx)
	failed(t, err, quoth.ErrBadInput, "closed")

	for line, cause := range map[string]string{`min_levle = "dev"`: "min_levle", `ca_file = "quoth.toml"`: "no certificate"} {
		_, err = quoth.FromConfig(config(t, "honest", line))
		failed(t, err, quoth.ErrBadInput, cause)
	}
}

func TestForgeriesAreUnverified(t *testing.T) {
	ctx := t.Context()
	_, err := open(t, config(t, "flipped")).Get(ctx, "ports", "22")
	equal(t, failed(t, err, quoth.ErrUnverified, "").Check, "transcript")

	client := open(t, config(t, "forged-reusing"))
	_, err = client.Get(ctx, "records", "0", quoth.Save())
	equal(t, len(failed(t, err, quoth.ErrUnverified, "not the one that the dataset").Bundle) > 0, true)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := client.Get(ctx, "records", "599"); !errors.Is(err, quoth.ErrUnverified) {
				t.Errorf("the dataset is not stopped for every caller: %v", err)
			}
		})
	}
	callers.Wait()
	equal(t, client.RotateKeys(ctx), nil)
	equal(t, must(client.Get(ctx, "records", "599"))(t).Raw, record(599))
}

func TestASpentQuotaSaysWhenItResets(t *testing.T) {
	_, err := open(t, config(t, "stingy")).Intersect(t.Context(), "breached", []string{"a", "b"})
	equal(t, time.Until(failed(t, err, quoth.ErrUnavailable, "quota").ResetsAt).Round(time.Hour), time.Hour)
	equal(t, errors.Is(err, quoth.ErrQuotaSpent), true)
}
