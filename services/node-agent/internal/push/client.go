package push

import (
	"context"

	"quoth.invalid/quoth/internal/keylimehttp"
)

type object = map[string]any

// sendResource sends the verifier one resource of its JSON:API.
func (a *Agent) sendResource(ctx context.Context, method, path, kind string, attributes object, answer any) error {
	return a.http.Do(ctx, keylimehttp.Request{
		Method: method, URL: a.verifier + "/v3.0" + path, Token: a.token,
		Body: object{"data": object{"type": kind, "attributes": attributes}}, ContentType: "application/vnd.api+json",
	}, answer)
}
