package quoth_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	quoth "quoth.invalid/quoth/client-sdk/go"
)

const conformance = "../conformance/"

type verdict struct {
	Error, Cause string
	Dataset      string
	Version      uint64
	Level        quoth.Level
	Nodes        []string
	Answers      [][2]*string
}

func TestRecordedExchangesGetTheirVerdicts(t *testing.T) {
	var recording struct {
		Format int
		Cases  []struct {
			Name, Config, Base string
			Pieces             []json.RawMessage
			Verdict            verdict
		}
	}
	equal(t, json.Unmarshal(must(os.ReadFile(conformance+"cases.json"))(t), &recording), nil)
	equal(t, recording.Format == 1 && len(recording.Cases) > 0, true)
	for _, each := range recording.Cases {
		t.Run(each.Name, func(t *testing.T) {
			bundle := join(t, must(os.ReadFile(conformance+each.Base))(t), each.Pieces)
			verified, err := open(t, conformance+each.Config).Verify(t.Context(), bundle)
			if each.Verdict.Error != "" {
				classes := map[string]error{"unverified": quoth.ErrUnverified, "bad-input": quoth.ErrBadInput}
				failed(t, err, classes[each.Verdict.Error], each.Verdict.Cause)
				return
			}
			equal(t, verdictOf(must(verified, err)(t)), each.Verdict)
			equal(t, verified.Proof.Proven, len(verified.Items) > 0)
		})
	}
}

func join(t *testing.T, base []byte, pieces []json.RawMessage) (bundle []byte) {
	for _, piece := range pieces {
		var span [2]int
		var given []byte
		if json.Unmarshal(piece, &span) == nil {
			given = base[span[0]:span[1]]
		} else {
			equal(t, json.Unmarshal(piece, &given), nil)
		}
		bundle = append(bundle, given...)
	}
	return bundle
}

func verdictOf(verified *quoth.VerifiedBundle) verdict {
	proof := verified.Proof
	found := verdict{Dataset: proof.Dataset, Version: proof.Version, Level: proof.Level, Answers: [][2]*string{}}
	for _, receipt := range proof.Receipts {
		found.Nodes = append(found.Nodes, receipt.Node)
	}
	for _, item := range verified.Items {
		answer := [2]*string{&item.Key, nil}
		if item.Status == quoth.Found {
			answer[1] = &item.Value.Text
		}
		found.Answers = append(found.Answers, answer)
	}
	return found
}

func TestKeysAreNormalisedAsPinned(t *testing.T) {
	var cases struct{ Client [][3]*string }
	equal(t, json.Unmarshal(must(os.ReadFile("../../crates/records/tests/normalization.json"))(t), &cases), nil)
	equal(t, len(cases.Client) > 0, true)
	client := open(t, conformance+"host.toml")
	for _, each := range cases.Client {
		stored, err := client.Normalize(t.Context(), *each[0], *each[1])
		if each[2] == nil {
			failed(t, err, quoth.ErrBadInput, "")
			equal(t, strings.Contains(err.Error(), "there is no rule"), false)
		} else {
			equal(t, string(must(stored, err)(t)), *each[2])
		}
	}
}
