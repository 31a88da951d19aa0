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

	"github.com/google/go-tpm/tpm2"

	"quoth.invalid/quoth/operator/internal/keylime"
	"quoth.invalid/quoth/operator/internal/settings"
)

// keylimeStandIn answers the administrator's API of a registrar and a verifier, with the verdicts that a
// test chooses. The cluster suite runs the real Keylime.
type keylimeStandIn struct {
	verifier, registrar string
	// folder holds ca.crt.
	folder string

	mutex sync.Mutex
	nodes map[string]*keylimeNode
}

// keylimeNode is what both services know of one node.
type keylimeNode struct {
	registration *keylime.Registration
	// metadata and policy are empty while the verifier does not watch the node.
	metadata, policy string
	verdict          string
	isUnreachable    bool
}

func newKeylime(t *testing.T) *keylimeStandIn {
	k := &keylimeStandIn{folder: t.TempDir(), nodes: map[string]*keylimeNode{}}
	serve := func(handle func(*keylimeNode, *http.Request) any) string {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			k.with(strings.TrimPrefix(path.Base(r.URL.Path), "quoth-"), func(node *keylimeNode) {
				if node.isUnreachable {
					w.WriteHeader(http.StatusServiceUnavailable)
				} else if results := handle(node, r); results == nil {
					w.WriteHeader(http.StatusNotFound)
				} else {
					_ = json.NewEncoder(w).Encode(map[string]any{"results": results})
				}
			})
		}))
		t.Cleanup(server.Close)
		write(t, filepath.Join(k.folder, "ca.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		return server.URL
	}
	k.verifier, k.registrar = serve(verifier), serve(registrar)
	return k
}

// verifier and registrar return the results of a request, or nil for an unknown agent.
func verifier(node *keylimeNode, r *http.Request) any {
	switch r.Method {
	case http.MethodPost:
		var added struct {
			Metadata string `json:"metadata"`
			Policy   string `json:"tpm_policy"`
		}
		_ = json.NewDecoder(r.Body).Decode(&added)
		node.metadata, node.policy = added.Metadata, added.Policy
	case http.MethodDelete:
		node.metadata, node.policy = "", ""
	}
	if node.metadata == "" {
		return nil
	}
	return keylime.Agent{Verdict: node.verdict, Metadata: node.metadata}
}

func registrar(node *keylimeNode, r *http.Request) any {
	if r.Method == http.MethodDelete {
		node.registration = nil
	}
	if node.registration == nil {
		return nil
	}
	return node.registration
}

func (k *keylimeStandIn) client(t *testing.T, chart *settings.Settings) *keylime.Client {
	client, err := keylime.New(chart.Nodes.Verifier, chart.Nodes.Registrar, k.folder)
	check(t, err)
	return client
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

// register does what a node's agent would, for the TPM with this endorsement key.
func (k *keylimeStandIn) register(name string, ekModulus []byte) {
	public := tpm2.RSAEKTemplate
	public.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: ekModulus})
	endorsement := tpm2.Marshal(tpm2.New2B(public))
	public.ObjectAttributes.SignEncrypt = true
	k.with(name, func(node *keylimeNode) {
		node.registration = &keylime.Registration{EK: endorsement, AK: tpm2.Marshal(tpm2.New2B(public))}
	})
}
