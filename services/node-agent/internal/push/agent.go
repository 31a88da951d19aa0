// Package push speaks the agent's side of Keylime's push protocol, for TPM quotes only.
package push

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"quoth.invalid/quoth/internal/keylimehttp"
	"quoth.invalid/quoth/services/node-agent/internal/tpm"
)

const (
	requestTimeout = 20 * time.Second

	// The verifier allows 15 new sessions a minute to an agent, and 50 to an address that many may share.
	retryPause     = 5 * time.Second
	quickRetries   = 24
	slowRetryPause = 45 * time.Second
	longestPause   = 10 * time.Minute
)

var (
	rounds    = promauto.NewCounterVec(prometheus.CounterOpts{Name: "quoth_agent_quotes_total", Help: "Attempts to send Keylime a quote"}, []string{"result"})
	lastQuote = promauto.NewGauge(prometheus.GaugeOpts{Name: "quoth_agent_quote_timestamp_seconds", Help: "When Keylime last accepted a quote"})
)

// Agent sends one node's quotes to Keylime. Keylime does not tell it the verdicts.
type Agent struct {
	id       string
	tpm      *tpm.TPM
	http     keylimehttp.Client
	verifier string
	token    string
}

// NewAgent prepares an agent. It sends nothing until Run is called.
func NewAgent(id string, chip *tpm.TPM, verifier, authorityFile string) (*Agent, error) {
	client, err := keylimehttp.New(authorityFile, nil, requestTimeout)
	return &Agent{id: id, tpm: chip, http: client, verifier: verifier}, err
}

// Run sends quotes at the verifier's pace until the context ends.
func (a *Agent) Run(ctx context.Context) error {
	var lastError string
	var failures int
	for {
		pause, err := a.round(ctx)
		refused, isRefusal := errors.AsType[*keylimehttp.RefusalError](err)
		switch {
		case err == nil:
			rounds.WithLabelValues("sent").Inc()
			lastQuote.SetToCurrentTime()
			lastError, failures = "", 0
		case isRefusal && refused.RetryAfter > 0:
			pause = refused.RetryAfter
		default:
			rounds.WithLabelValues("failed").Inc()
			a.token, pause = "", retryPause
			if failures++; failures > quickRetries && errors.Is(err, errUnlisted) {
				pause = slowRetryPause
			}
			if err.Error() != lastError && ctx.Err() == nil {
				slog.Warn("cannot send Keylime a quote", "cause", err)
			}
			lastError = err.Error()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(pause, time.Second), longestPause)):
		}
	}
}

// round sends one quote, and returns the time until the next. The verifier gives a token only once the operator has added
// this agent, and it may have lost its database since.
func (a *Agent) round(ctx context.Context) (time.Duration, error) {
	if a.token == "" {
		if err := a.authenticate(ctx); err != nil {
			return 0, err
		}
	}
	return a.attest(ctx)
}
