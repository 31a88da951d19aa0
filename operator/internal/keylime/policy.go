package keylime

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
)

// Keylime reserves this PCR for IMA. Clients check it all the same.
const imaPCR = 10

// Policy is the value that each PCR must have, by its index.
type Policy map[string]string

// Metadata changes with the policy and the key, so it shows whether the verifier has the right ones.
func (p Policy) Metadata(key []byte) string {
	return fmt.Sprintf(`{"policy":"%x","key":"%x"}`, sha256.Sum256([]byte(p.json())), sha256.Sum256(key))
}

func (p Policy) json() string {
	fields, mask := map[string]any{}, 0
	for name, value := range p {
		if index, _ := strconv.Atoi(name); index != imaPCR {
			fields[name], mask = []string{value}, mask|1<<index
		}
	}
	fields["mask"] = fmt.Sprintf("%#x", mask)
	text, _ := json.Marshal(fields)
	return string(text)
}
