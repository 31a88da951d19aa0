package quoth

import "net/http"

// ClientOption changes how a client is made.
type ClientOption func(*setup)

type setup struct {
	transport *http.Transport
}

// Transport has the client connect as this one does, for instance with a dialer or a certificate of its
// own. Each call uses a clone, since a shared connection would let the server link two calls.
func Transport(transport *http.Transport) ClientOption {
	return func(s *setup) { s.transport = transport }
}

// Option changes one call.
type Option func(*choices)

type choices struct {
	token           *string
	Save            bool    `json:"save,omitempty"`
	Region          string  `json:"region,omitempty"`
	Parents         bool    `json:"parents,omitempty"`
	MaxRevealedBits *uint32 `json:"max_revealed_bits,omitempty"`
}

func choose(options []Option) (chosen choices) {
	for _, option := range options {
		option(&chosen)
	}
	return chosen
}

// Token is a bearer token for the servers, in place of the token_file. The log is never sent one.
func Token(token string) Option {
	return func(c *choices) { c.token = &token }
}

// Save also returns a bundle, which proves the exchange to anyone who trusts the log.
func Save() Option {
	return func(c *choices) { c.Save = true }
}

// Region says where phone numbers without a calling code are from, such as "US".
func Region(code string) Option {
	return func(c *choices) { c.Region = code }
}

// Parents takes each key as a domain or a URL, and finds it if its host or a parent domain is listed.
// Each costs as much as eight keys.
func Parents() Option {
	return func(c *choices) { c.Parents = true }
}

// MaxRevealedBits says how many bits of each key's hash the server may learn, if the dataset has partitions.
func MaxRevealedBits(bits uint32) Option {
	return func(c *choices) { c.MaxRevealedBits = &bits }
}
