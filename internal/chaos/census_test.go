package chaos

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"time"
)

// census counts the agent's connections and channels as they reach the broker.
// The management API lists them only seconds later.
type census struct {
	mutex sync.Mutex
	open  map[*tally]bool
	// abandoned are channels, beyond the one that a connection keeps for counting, that were
	// still open when an operation's connection was closed in good order.
	abandoned int
}

type tally struct {
	operation bool
	channels  map[uint16]bool
}

// AMQP's class and method ids.
const (
	connectionCloseOK = 10<<16 | 51
	channelOpenOK     = 20<<16 | 11
	channelClose      = 20<<16 | 40
	channelCloseOK    = 20<<16 | 41
)

// watch returns a URL that leads to the same broker, past the census.
func (c *census) watch(t *trial, brokerURL string) string {
	address, err := url.Parse(brokerURL)
	t.must(err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	t.must(err)
	t.Cleanup(func() { listener.Close() })
	target := address.Host
	go func() {
		for agent, err := listener.Accept(); err == nil; agent, err = listener.Accept() {
			go func() {
				defer agent.Close()
				if broker, err := new(net.Dialer).DialContext(t.Context(), "tcp", target); err == nil {
					defer broker.Close()
					c.relay(agent, broker.(*net.TCPConn))
				}
			}()
		}
	}()
	address.Host = listener.Addr().String()
	return address.String()
}

// relay returns once the broker has closed its side.
func (c *census) relay(agent net.Conn, broker *net.TCPConn) {
	conn := &tally{channels: map[uint16]bool{}}
	c.update(func() { c.open[conn] = true })
	defer c.update(func() { delete(c.open, conn) })
	go func() {
		buffer := make([]byte, 32<<10)
		for n, err := agent.Read(buffer); err == nil; n, err = agent.Read(buffer) {
			if bytes.Contains(buffer[:n], []byte("warrener operation")) { // its name, in the handshake
				c.update(func() { conn.operation = true })
			}
			_, _ = broker.Write(buffer[:n])
		}
		_ = broker.CloseWrite()
		_ = broker.SetReadDeadline(time.Now().Add(5 * time.Second)) // one that has stopped reading never sees the end
	}()
	frames := bufio.NewReaderSize(io.TeeReader(broker, agent), 32<<10)
	for {
		var header struct {
			Kind    uint8
			Channel uint16
			Size    uint32
		}
		if binary.Read(frames, binary.BigEndian, &header) != nil {
			break
		}
		if header.Kind == 1 {
			if method, err := frames.Peek(4); err == nil {
				c.update(func() { c.note(conn, header.Channel, binary.BigEndian.Uint32(method)) })
			}
		}
		_, _ = frames.Discard(int(header.Size) + 1)
	}
	_, _ = io.Copy(io.Discard, broker)
}

func (c *census) note(conn *tally, channel uint16, method uint32) {
	switch method {
	case channelOpenOK:
		conn.channels[channel] = true
	case channelClose, channelCloseOK:
		delete(conn.channels, channel)
	case connectionCloseOK:
		if conn.operation {
			c.abandoned += max(len(conn.channels)-1, 0)
		}
	}
}

// count gives the open connections, or only those of operations.
func (c *census) count(onlyOperations bool) (f footprint) {
	c.update(func() {
		f.abandonedChannels = c.abandoned
		for conn := range c.open {
			if conn.operation || !onlyOperations {
				f.connections++
				f.channels += len(conn.channels)
			}
		}
	})
	return f
}

func (c *census) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
}
