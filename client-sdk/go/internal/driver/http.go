package driver

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"quoth.invalid/quoth/client-sdk/go/internal/core"
)

// A body that says when it moves.
type counted struct {
	io.Reader
	bytesMoved *atomic.Int64
}

func (c counted) Read(buffer []byte) (int, error) {
	length, err := c.Reader.Read(buffer)
	c.bytesMoved.Add(int64(length))
	return length, err
}

func (c *connections) send(ctx context.Context, action core.Step, bytesMoved *atomic.Int64) core.Event {
	client := &http.Client{Transport: c.transport(action.Pool, action.Kind == "call-grpc")}
	if action.Kind != "fetch-log" {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	event, err := roundTrip(ctx, client, action, bytesMoved)
	if err == nil {
		return event
	}
	// The core names the URL itself.
	if failure := new(*url.Error); errors.As(err, failure) {
		err = (*failure).Err
	}
	return core.Event{Kind: "failed", Cause: err.Error()}
}

func roundTrip(ctx context.Context, client *http.Client, action core.Step, bytesMoved *atomic.Int64) (core.Event, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, action.URL, nil)
	if err != nil {
		return core.Event{}, err
	}
	if action.IsPost {
		request.Method, request.ContentLength = http.MethodPost, int64(len(action.Bytes))
		request.Body = io.NopCloser(counted{bytes.NewReader(action.Bytes), bytesMoved})
	}
	// An empty value leaves the header out.
	request.Header.Set("User-Agent", "")
	for name, value := range action.Headers {
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	if err != nil {
		return core.Event{}, err
	}
	defer func() { _ = response.Body.Close() }()

	var body io.Reader = counted{response.Body, bytesMoved}
	// A log's host may send gzip unasked.
	if action.Kind == "fetch-log" && response.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(io.LimitReader(body, action.Limit+1)); err != nil {
			return core.Event{}, err
		}
	}
	content, err := io.ReadAll(io.LimitReader(body, action.Limit+1))
	headers := append(pairs(response.Header), pairs(response.Trailer)...)
	return core.Event{Kind: "response", Status: response.StatusCode, Headers: headers, Bytes: content}, err
}

func pairs(headers http.Header) (all [][2]string) {
	for name, values := range headers {
		for _, value := range values {
			all = append(all, [2]string{strings.ToLower(name), value})
		}
	}
	return all
}
