package broker

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	maxIdleConns = 32
	// idleTime is under the time that missed heartbeats take to reveal a dead link.
	idleTime = 10 * time.Second
)

// Pool lends whole connections, one borrower at a time, so that a message that
// kills a connection harms one operation while a small command needs no dial.
type Pool struct {
	dialer *Dialer
	mutex  sync.Mutex
	idle   []*idleConn
	closed bool
}

type idleConn struct {
	conn   *Conn
	expiry *time.Timer
}

// NewPool returns an empty pool.
func NewPool(dialer *Dialer) *Pool { return &Pool{dialer: dialer} }

// Get lends a connection to vhost. Put takes it back.
func (p *Pool) Get(ctx context.Context, vhost string) (*Conn, error) {
	for {
		conn := p.take(func(idle *idleConn) bool { return idle.conn.Config.Vhost == vhost })
		if conn == nil {
			return p.dialer.Dial(ctx, vhost, "operation")
		}
		if !conn.IsClosed() && !conn.Blocked() {
			return conn, nil
		}
		conn.Close()
	}
}

// Warm dials side by side what is missing of count idle connections to vhost. It leaves a failure for Get to meet.
func (p *Pool) Warm(ctx context.Context, vhost string, count int) {
	var dials sync.WaitGroup
	ready := make(chan *Conn, count)
	for range count {
		dials.Go(func() {
			if conn, err := p.Get(ctx, vhost); err == nil {
				defer conn.AbortAfter(ctx, closeTimeout)()
				conn.openSpare()
				ready <- conn
			}
		})
	}
	dials.Wait()
	close(ready)
	for conn := range ready {
		p.Put(conn)
	}
}

// Put takes back a connection once the channels that its borrower opened are closed.
func (p *Pool) Put(conn *Conn) {
	p.mutex.Lock()
	keep := !p.closed && len(p.idle) < maxIdleConns && !conn.IsClosed() && !conn.Blocked() && !conn.socket.failed.Load()
	if keep {
		entry := &idleConn{conn: conn}
		entry.expiry = time.AfterFunc(idleTime, func() {
			if p.take(func(idle *idleConn) bool { return idle == entry }) != nil {
				conn.Close()
			}
		})
		p.idle = append(p.idle, entry)
	}
	p.mutex.Unlock()
	if !keep {
		conn.Close()
	}
}

// Close closes the idle connections, and those put back later.
func (p *Pool) Close() {
	p.mutex.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mutex.Unlock()
	var closing sync.WaitGroup
	for _, entry := range idle {
		entry.expiry.Stop()
		closing.Go(entry.conn.Close)
	}
	closing.Wait()
}

// take removes the most recently used connection that fits, so that spare ones expire.
func (p *Pool) take(fits func(*idleConn) bool) *Conn {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, entry := range slices.Backward(p.idle) {
		if fits(entry) {
			entry.expiry.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return entry.conn
		}
	}
	return nil
}
