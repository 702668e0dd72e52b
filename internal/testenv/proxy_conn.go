package testenv

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// openingSize covers an AMQP handshake, which holds the connection's name.
const openingSize = 2048

// ProxyConn is one connection through a Proxy.
type ProxyConn struct {
	proxy          *Proxy
	client, server net.Conn

	mu           sync.Mutex
	changed      *sync.Cond
	cut, stalled bool
	opening      []byte
	forwarded    [2]int64
	traps        [2]trap
}

// A trap springs in place of forwarding the byte at an offset.
type trap struct {
	offset int64
	spring func()
}

type chunk struct {
	data []byte
	due  time.Time
}

func newProxyConn(proxy *Proxy, client, server net.Conn) *ProxyConn {
	c := &ProxyConn{proxy: proxy, client: client, server: server}
	c.changed = sync.NewCond(&c.mu)
	return c
}

// Cut closes both sockets, losing what is in flight.
func (c *ProxyConn) Cut() {
	c.update(func() { c.cut = true })
	c.client.Close()
	c.server.Close()
}

// Stall passes nothing on in either direction, not even a close, until Resume.
func (c *ProxyConn) Stall() { c.update(func() { c.stalled = true }) }

// Resume ends a stall; nothing was lost.
func (c *ProxyConn) Resume() { c.update(func() { c.stalled = false }) }

// CutAfter forwards n more bytes in a direction and cuts when another comes.
func (c *ProxyConn) CutAfter(direction Direction, n int64) { c.After(direction, n, c.Cut) }

// StallAfter forwards n more bytes in a direction and stalls when another comes.
func (c *ProxyConn) StallAfter(direction Direction, n int64) { c.After(direction, n, c.Stall) }

// IsCut reports whether the connection has ended.
func (c *ProxyConn) IsCut() (cut bool) {
	c.update(func() { cut = c.cut })
	return cut
}

// IsStalled reports whether the connection is stalled.
func (c *ProxyConn) IsStalled() (stalled bool) {
	c.update(func() { stalled = c.stalled })
	return stalled
}

// Forwarded counts the bytes passed on in a direction.
func (c *ProxyConn) Forwarded(direction Direction) (n int64) {
	c.update(func() { n = c.forwarded[direction] })
	return n
}

// OpenedWith reports whether the client's first bytes hold text, such as an AMQP connection name.
func (c *ProxyConn) OpenedWith(text string) (found bool) {
	c.update(func() { found = bytes.Contains(c.opening, []byte(text)) })
	return found
}

// After forwards n more bytes in a direction and calls spring when another comes.
func (c *ProxyConn) After(direction Direction, n int64, spring func()) {
	c.update(func() { c.traps[direction] = trap{c.forwarded[direction] + n, spring} })
}

func (c *ProxyConn) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

// pump reads ahead of its writer, so that a delay does not limit throughput.
func (c *ProxyConn) pump(direction Direction, from, to net.Conn) {
	inFlight := make(chan chunk, 1024)
	c.proxy.workers.Go(func() {
		defer close(inFlight)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(c.proxy.oneWay.Load()))}
		}
	})
	for next := range inFlight {
		time.Sleep(time.Until(next.due))
		if direction == ToServer {
			c.inspect(next.data)
		}
		c.forward(direction, to, next.data)
	}
	c.admit(direction, 0) // The close waits out a stall too.
	c.Cut()
}

func (c *ProxyConn) inspect(request []byte) {
	c.update(func() { c.opening = append(c.opening, request[:min(len(request), openingSize-len(c.opening))]...) })
	if c.proxy.takeMarker(request) {
		c.CutAfter(ToClient, 0)
	}
}

func (c *ProxyConn) forward(direction Direction, to net.Conn, data []byte) {
	for len(data) > 0 {
		n, spring := c.admit(direction, int64(len(data)))
		if _, err := to.Write(data[:n]); err != nil {
			return // The opposite pump sees that socket end, after passing on its last words.
		}
		data = data[n:]
		if spring != nil {
			spring()
		}
	}
}

// admit waits out a stall, then says how many of the bytes may pass and what to do after them.
func (c *ProxyConn) admit(direction Direction, n int64) (admitted int64, spring func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.stalled && !c.cut {
		c.changed.Wait()
	}
	if next := c.traps[direction]; next.spring != nil && c.forwarded[direction]+n > next.offset {
		n, spring = next.offset-c.forwarded[direction], next.spring
		c.traps[direction] = trap{}
	}
	c.forwarded[direction] += n
	return n, spring
}
