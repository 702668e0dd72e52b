package lock

import (
	"sync"
	"time"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
)

const (
	// idleTime is how long a vhost's connection outlasts its last lock, to spare the next command a dial.
	idleTime = 10 * time.Second
	// maxKept is how many vhosts may have a connection before the idle ones are closed at once.
	maxKept = 8
)

// connections has one connection to each vhost in which this process holds locks, or did a moment ago.
type connections struct {
	dialer  *broker.Dialer
	mutex   sync.Mutex
	byVhost map[string]*connection
	closed  bool
}

type connection struct {
	link      *link.Link
	borrowers int
	expiry    *time.Timer // set once it has been idle
}

func newConnections(dialer *broker.Dialer) *connections {
	return &connections{dialer: dialer, byVhost: map[string]*connection{}}
}

// borrow gives the vhost's connection, which all borrowers share. It stays open until each has given it back.
func (c *connections) borrow(vhost string) (shared *link.Link, giveBack func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry := c.byVhost[vhost]
	if entry == nil {
		entry = &connection{link: link.NewIn(c.dialer, vhost, "locks")}
		c.byVhost[vhost] = entry
		if c.closed {
			entry.link.Close()
		}
	}
	entry.borrowers++
	entry.stopExpiry()
	return entry.link, func() { c.giveBack(vhost, entry) }
}

func (c *connections) giveBack(vhost string, entry *connection) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry.borrowers--
	if entry.borrowers > 0 || c.closed {
		return
	}
	keep := idleTime
	if len(c.byVhost) > maxKept {
		keep = 0
	}
	entry.expiry = time.AfterFunc(keep, func() { c.closeIfIdle(vhost, entry) })
}

func (c *connections) closeIfIdle(vhost string, entry *connection) {
	c.mutex.Lock()
	idle := entry.borrowers == 0 && c.byVhost[vhost] == entry
	if idle {
		delete(c.byVhost, vhost)
	}
	c.mutex.Unlock()
	if idle {
		entry.link.Close()
	}
}

func (c *connections) close() {
	var closing sync.WaitGroup
	c.mutex.Lock()
	c.closed = true
	for _, entry := range c.byVhost {
		entry.stopExpiry()
		closing.Go(entry.link.Close)
	}
	c.mutex.Unlock()
	closing.Wait()
}

func (c *connection) stopExpiry() {
	if c.expiry != nil {
		c.expiry.Stop()
	}
}
