package driver

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

const connectTimeout = 5 * time.Second

// The connections of one call, or under reuse_keys those of every call.
type connections struct {
	template *http.Transport
	isShared bool

	mutex sync.Mutex
	pool  uint32
	// By whether they are for gRPC.
	transports map[bool]*http.Transport
	// Unless they are shared. A transport closes only what it has found to be idle, and may do so late.
	dialed   []net.Conn
	isClosed bool
}

func (c *connections) transport(pool uint32, isForGRPC bool) *http.Transport {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.transports == nil || pool != c.pool {
		c.closeIdle()
		c.pool, c.transports = pool, map[bool]*http.Transport{}
	}
	if c.transports[isForGRPC] == nil {
		c.transports[isForGRPC] = c.newTransport(isForGRPC)
	}
	return c.transports[isForGRPC]
}

func (c *connections) newTransport(isForGRPC bool) *http.Transport {
	transport := c.template.Clone()
	// Whatever set these up for the template would put new connections into the template's pool.
	transport.TLSNextProto, transport.TLSClientConfig.NextProtos = nil, nil
	transport.TLSClientConfig.ClientSessionCache = nil
	transport.DisableCompression = true
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(!isForGRPC)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(isForGRPC)
	transport.DialContext = c.dial
	return transport
}

func (c *connections) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dial := c.template.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	connection, err := dial(ctx, network, address)
	if err != nil || c.isShared {
		return connection, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isClosed {
		_ = connection.Close()
		return nil, net.ErrClosed
	}
	c.dialed = append(c.dialed, connection)
	return connection, nil
}

func (c *connections) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closeIdle()
	for _, connection := range c.dialed {
		_ = connection.Close()
	}
	c.dialed, c.isClosed = nil, true
}

func (c *connections) closeIdle() {
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
}
