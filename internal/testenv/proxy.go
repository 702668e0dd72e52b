package testenv

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Direction is the way that bytes cross a Proxy.
type Direction int

// The two directions.
const (
	ToServer Direction = iota
	ToClient
)

// Proxy forwards TCP on loopback and breaks it on demand. Its methods are safe from any goroutine.
type Proxy struct {
	URL  string // the URL given to NewProxy, through the proxy
	Addr string

	target  string
	oneWay  atomic.Int64 // the delay, as a time.Duration
	workers sync.WaitGroup

	mu       sync.Mutex
	conns    []*ProxyConn
	refusing bool
	onAccept func(*ProxyConn)
	marker   []byte
}

// NewProxy listens in front of the server in an amqp, http or redis URL until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	must(t, err, "listen")
	address := parseURL(t, serverURL)
	p := &Proxy{Addr: listener.Addr().String(), target: address.Host}
	address.Host = p.Addr
	p.URL = address.String()
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				p.CutAll()
				return
			}
			p.accept(client)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.workers.Wait()
	})
	return p
}

// Conns lists the open connections, oldest first.
func (p *Proxy) Conns() []*ProxyConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, (*ProxyConn).IsCut)
	return slices.Clone(p.conns)
}

// CutAll closes every open connection.
func (p *Proxy) CutAll() { p.each((*ProxyConn).Cut) }

// StallAll stalls every open connection. New ones work, unless OnAccept stalls them too.
func (p *Proxy) StallAll() { p.each((*ProxyConn).Stall) }

// ResumeAll ends every stall.
func (p *Proxy) ResumeAll() { p.each((*ProxyConn).Resume) }

// Refuse sets whether new connections are closed at once.
func (p *Proxy) Refuse(refusing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = refusing
}

// OnAccept has arm called with each new connection before any byte crosses it. Nil undoes that.
func (p *Proxy) OnAccept(arm func(*ProxyConn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onAccept = arm
}

// SetDelay adds to the round-trip time, half in each direction. Bytes in flight overlap, as on a long cable.
func (p *Proxy) SetDelay(roundTrip time.Duration) { p.oneWay.Store(int64(roundTrip / 2)) }

// DropReplyTo lets the next request that contains marker reach the server, and cuts its connection
// in place of the reply.
func (p *Proxy) DropReplyTo(marker string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.marker = []byte(marker)
}

func (p *Proxy) takeMarker(request []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.marker == nil || !bytes.Contains(request, p.marker) {
		return false
	}
	p.marker = nil
	return true
}

func (p *Proxy) each(do func(*ProxyConn)) {
	for _, conn := range p.Conns() {
		do(conn)
	}
}

func (p *Proxy) accept(client net.Conn) {
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	conn := newProxyConn(p, client, server)
	p.mu.Lock()
	p.conns = append(p.conns, conn)
	refusing, arm := p.refusing, p.onAccept
	p.mu.Unlock()
	if refusing {
		conn.Cut()
		return
	}
	if arm != nil {
		arm(conn)
	}
	p.workers.Go(func() { conn.pump(ToServer, client, server) })
	p.workers.Go(func() { conn.pump(ToClient, server, client) })
}
