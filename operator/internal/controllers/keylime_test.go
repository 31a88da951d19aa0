//go:build envtest

package controllers

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"quoth.invalid/quoth/operator/internal/keylime"
)

// keylimeStandIn answers the administrator's API of a verifier, with the verdicts that a test chooses.
// The cluster suite runs the real Keylime.
type keylimeStandIn struct {
	url string
	// folder holds ca.crt.
	folder string

	mutex sync.Mutex
	nodes map[string]*keylimeNode
}

// keylimeNode is what the verifier knows of one node.
type keylimeNode struct {
	// metadata and policy are empty while the verifier does not watch the node.
	metadata, policy string
	verdict          string
	isUnreachable    bool
}

func newKeylime(t *testing.T) *keylimeStandIn {
	k := &keylimeStandIn{folder: t.TempDir(), nodes: map[string]*keylimeNode{}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k.with(strings.TrimPrefix(path.Base(r.URL.Path), "quoth-"), func(node *keylimeNode) { node.answer(w, r) })
	}))
	t.Cleanup(server.Close)
	write(t, filepath.Join(k.folder, "ca.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	k.url = server.URL
	return k
}

func (node *keylimeNode) answer(w http.ResponseWriter, r *http.Request) {
	switch {
	case node.isUnreachable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Method == http.MethodPost:
		var added struct {
			Metadata string `json:"metadata"`
			Policy   string `json:"tpm_policy"`
		}
		_ = json.NewDecoder(r.Body).Decode(&added)
		node.metadata, node.policy = added.Metadata, added.Policy
	case node.metadata == "":
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		node.metadata, node.policy = "", ""
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"results": keylime.Agent{Verdict: node.verdict, Metadata: node.metadata}})
	}
}

// with reads or changes a node's record under the lock.
func (k *keylimeStandIn) with(name string, use func(*keylimeNode)) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.nodes[name] == nil {
		k.nodes[name] = &keylimeNode{verdict: keylime.Pass}
	}
	use(k.nodes[name])
}

func (k *keylimeStandIn) record(name string) (record keylimeNode) {
	k.with(name, func(node *keylimeNode) { record = *node })
	return record
}

func (k *keylimeStandIn) setVerdict(name, verdict string) {
	k.with(name, func(node *keylimeNode) { node.verdict = verdict })
}
