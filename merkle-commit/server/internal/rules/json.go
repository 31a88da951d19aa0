package rules

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
)

// This is safely below 128, the depth at which the clients' JSON parser gives up.
const maxDepth = 100

// escapes matches a surrogate pair, the start of half of one, or any other escape.
var escapes = regexp.MustCompile(`\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]|(u[dD][89a-fA-F])|.)`)

// decodeExactly accepts only JSON that clients read the same way. encoding/json forgives missing
// fields, nulls and the wrong case, so the value must also encode back to what was given.
func decodeExactly[T any](text string) (T, error) {
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return value, err
	}
	given, err := parsePortable(text)
	if err != nil {
		return value, err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return value, err
	}
	if read, err := parsePortable(string(encoded)); err != nil || !reflect.DeepEqual(given, read) {
		return value, errors.New("a field is missing, unknown or null")
	}
	return value, nil
}

// parsePortable refuses the valid JSON on which parsers disagree.
func parsePortable(text string) (any, error) {
	for _, escape := range escapes.FindAllStringSubmatch(text, -1) {
		if escape[1] != "" {
			return nil, errors.New("a string holds half of a surrogate pair")
		}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return parseValue(decoder, maxDepth)
}

func parseValue(decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		if number, err := token.Float64(); err != nil || math.Abs(number) > 1e300 {
			return nil, errors.New("a number is out of range")
		}
	case json.Delim:
		if depth == 0 {
			return nil, errors.New("it is nested too deeply")
		}
		return parseMembers(decoder, token == '{', depth-1)
	}
	return token, nil
}

// parseMembers keys an object's members by name, and an array's by position.
func parseMembers(decoder *json.Decoder, named bool, depth int) (map[any]any, error) {
	members := map[any]any{}
	for decoder.More() {
		var key any = len(members)
		var err error
		if named {
			if key, err = decoder.Token(); err != nil {
				return nil, err
			}
		}
		if _, seen := members[key]; seen {
			return nil, fmt.Errorf("the field %.40q is repeated", key)
		}
		if members[key], err = parseValue(decoder, depth); err != nil {
			return nil, err
		}
	}
	_, err := decoder.Token()
	return members, err
}

// fingerprint hashes valid JSON so that all encodings of the same value have the same hash.
func fingerprint(text string) [sha256.Size]byte {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value)
	sorted, _ := json.Marshal(value)
	return sha256.Sum256(sorted)
}

// list is an array that may not be null.
type list[T any] []T

func (l list[T]) MarshalJSON() ([]byte, error) { return json.Marshal(append([]T{}, l...)) }

// match sets a string type from text that has the pattern.
func match[T ~string](target *T, text []byte, pattern *regexp.Regexp, what string) error {
	if !pattern.Match(text) {
		return fmt.Errorf("%.70q is not %s", text, what)
	}
	*target = T(text)
	return nil
}
