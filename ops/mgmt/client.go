// Package mgmt reads RabbitMQ's management API.
//
// Settings come from the broker's definitions, never from its statistics, which
// lag by seconds. Requests go only to the configured hosts: no redirect is followed
// and no proxy is used. Every error is a *protocol.Error and holds no password.
package mgmt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	defaultTimeout = 20 * time.Second
	dialTimeout    = 3 * time.Second
	// RabbitMQ closes a connection after five idle seconds; a write that met the close could not be repeated.
	idleTimeout = 4 * time.Second
	// RabbitMQ answers a listing with 500 when something in it, such as a vhost, is deleted meanwhile.
	readAttempts = 5
	readPause    = 50 * time.Millisecond
)

// Client is safe for concurrent use.
type Client struct {
	*shared
	reserve func(ctx context.Context, bytes int) error // nil if responses need not wait for memory
}

// shared is what a Client has in common with those that Reserving derives from it.
type shared struct {
	dialer    *broker.Dialer
	nodes     []node
	first     atomic.Int32 // the node to try first
	transport *http.Transport
	timeout   time.Duration

	// members are a Client for each of the nodes alone, since Verify must ask every one.
	members func() []*Client
	proved  atomic.Bool // of a member: it is known to be the dialer's broker

	// reportsPolicies is set while the broker gives a queue's effective policy without delay, as 4.2.5 does.
	reportsPolicies atomic.Bool
	versions        *cache[struct{}, int]
	amqp10Clients   *cache[string, bool]
	accounts        *cache[string, *Account]
	impersonators   *cache[string, bool]
	exchangeTypes   *cache[resource, string]
}

// New checks the settings. It does no I/O but to read the secret's file.
func New(settings Settings, dialer *broker.Dialer) (*Client, error) {
	nodes, err := settings.nodes(dialer)
	if err != nil {
		return nil, err
	}
	if settings.ManagementTimeout < 0 {
		return nil, errors.New("WARRENER_MANAGEMENT_TIMEOUT must not be negative")
	}
	c := &Client{shared: &shared{
		dialer:  dialer,
		nodes:   nodes,
		timeout: cmp.Or(settings.ManagementTimeout, defaultTimeout),
		transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     dialer.TLS(),
			MaxIdleConnsPerHost: 64,
			IdleConnTimeout:     idleTimeout,
			DisableCompression:  true,
		},
	}}
	c.makeCaches()
	c.members = sync.OnceValue(func() []*Client {
		members := make([]*Client, len(nodes))
		for i := range nodes {
			members[i] = &Client{shared: &shared{dialer: dialer, nodes: nodes[i : i+1], transport: c.transport, timeout: c.timeout}}
			members[i].makeCaches()
		}
		return members
	})
	return c, nil
}

func (c *Client) makeCaches() {
	c.versions = newCache(time.Minute, c.loadMajor)
	c.amqp10Clients = newCache(clientsTTL, c.loadAMQP10Clients)
	c.accounts = newCache(PermissionsTTL, c.loadAccount)
	c.impersonators = newCache(PermissionsTTL, c.loadImpersonates)
	c.exchangeTypes = newCache(PermissionsTTL, c.loadExchangeType)
}

// SmallResponse is the most bytes that are read without reserving memory.
const SmallResponse = 256 << 10

// Reserving returns a client for one command, which calls reserve before it reads a long response.
func (c *Client) Reserving(reserve func(ctx context.Context, bytes int) error) *Client {
	return &Client{c.shared, reserve}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Response is what the API answered.
type Response struct {
	Status int
	Body   []byte
}

// Do sends one request. The path is below /api, escaped, and starts with a slash.
// A response longer than limit bytes is too_large.
//
// It tries the next node if one cannot be reached, and for a GET after any failure.
func (c *Client) Do(ctx context.Context, method, path string, body []byte, limit int64) (Response, error) {
	timed, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var failure *protocol.Error
	first := int(c.first.Load())
	for i := range c.nodes {
		index := (first + i) % len(c.nodes)
		response, err := c.send(timed, c.nodes[index], method, path, body, limit+1)
		for attempt := 1; attempt < readAttempts && method == http.MethodGet && response.Status == http.StatusInternalServerError; attempt++ {
			time.Sleep(time.Duration(attempt) * readPause)
			response, err = c.send(timed, c.nodes[index], method, path, body, limit+1)
		}
		switch {
		case err == nil && int64(len(response.Body)) > limit:
			return Response{}, protocol.Errorf(protocol.CodeTooLarge, "the management API's response is longer than %d bytes", limit)
		case err == nil:
			return response, nil
		case ctx.Err() != nil:
			return Response{}, context.Cause(ctx)
		case errors.Is(err, protocol.CodeOverloaded):
			return Response{}, err
		}
		c.first.CompareAndSwap(int32(index), int32((index+1)%len(c.nodes)))
		failure = unavailable("the management API at %s failed: %v", c.nodes[index].base, err)
		if timed.Err() != nil {
			failure = unavailable("the management API at %s did not answer within %v", c.nodes[index].base, c.timeout)
		}
		if dial, ok := errors.AsType[*net.OpError](err); method != http.MethodGet && (!ok || dial.Op != "dial") {
			return Response{}, failure.WithHint("the request may have taken effect; check before you repeat it")
		}
		if timed.Err() != nil {
			break
		}
	}
	return Response{}, failure
}

func (c *Client) send(ctx context.Context, to node, method, path string, body []byte, limit int64) (Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.base+"/api"+path, bytes.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	to.authorize(request)
	request.Header.Set("Content-Type", "application/json")
	// A bare transport follows no redirects.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	content, err := c.readUpTo(ctx, response.Body, limit)
	return Response{response.StatusCode, content}, err
}

// readUpTo leaves a long response in the socket until there is room for it.
func (c *Client) readUpTo(ctx context.Context, body io.Reader, limit int64) ([]byte, error) {
	body = io.LimitReader(body, limit)
	start, err := io.ReadAll(io.LimitReader(body, SmallResponse+1))
	if err != nil || len(start) <= SmallResponse {
		return start, err
	}
	if c.reserve != nil {
		if err := c.reserve(ctx, len(start)); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.MultiReader(bytes.NewReader(start), body))
}

func unavailable(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeManagementUnavailable, format, args...).
		WithHint("check that the rabbitmq_management plugin is enabled, and WARRENER_MANAGEMENT_URL")
}
