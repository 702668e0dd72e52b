package amqp10

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	goamqp "github.com/Azure/go-amqp"
)

const (
	socketBuffer = 64 << 10
	maxFrameSize = 128 << 10
	frameHeader  = 8
	codeFlow     = 0x13
	codeTransfer = 0x14
)

var errBadFrame = errors.New("the broker sent something that is no AMQP 1.0 frame")

// socket sits under the library. It keeps the library from decoding messages, and gathers its many small writes.
type socket struct {
	net.Conn
	from     *bufio.Reader
	throttle atomic.Pointer[func()]
	// unread is what is left of the frame that the library is reading, and frame the memory for that.
	unread, frame []byte
	// unthrottled is how many bytes were read since the throttle was last called.
	unthrottled int
	// windowShut says that the broker takes no transfers, as in an alarm. The library cannot be relied on to heed that: with
	// transfers under way its unsigned count of the window wraps round, and it sends until the broker ends the session.
	windowShut atomic.Bool

	mutex   sync.Mutex
	changed sync.Cond
	unsent  []byte
	closing bool
	ended   chan struct{} // closed once send has returned
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn, from: bufio.NewReaderSize(conn, socketBuffer), ended: make(chan struct{})}
	s.changed.L = &s.mutex
	go s.send()
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.readFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// readFrame wraps the payload of a transfer in a data section. So the library takes every message
// for a series of those, which joined are the message as the broker encoded it.
func (s *socket) readFrame() error {
	const wrapping = 8 // a descriptor, a constructor and a length
	if wait := s.throttle.Load(); wait != nil && *wait != nil && s.unthrottled > socketBuffer {
		s.unthrottled = 0
		(*wait)()
	}
	start, err := s.from.Peek(frameHeader)
	if err != nil {
		return err
	}
	size, greeting := int(binary.BigEndian.Uint32(start)), bytes.HasPrefix(start, []byte("AMQP"))
	if greeting {
		size = frameHeader
	}
	if size < frameHeader || size > maxFrameSize {
		return errBadFrame
	}
	if cap(s.frame) < wrapping+size {
		s.frame = make([]byte, 2*(wrapping+size))
	}
	frame := s.frame[wrapping : wrapping+size]
	if _, err := io.ReadFull(s.from, frame); err != nil {
		return err
	}
	s.unread, s.unthrottled = frame, s.unthrottled+size
	body := frame[min(4*int(frame[4]), size):]
	code, descriptorLength := describes(body)
	if !greeting && code == codeFlow {
		s.noteFlow(body[descriptorLength:])
	}
	if greeting || code != codeTransfer {
		return nil
	}
	_, payload := cut(body)
	wrapped := append(s.frame[:0], frame[:size-len(payload)]...)
	wrapped = binary.BigEndian.AppendUint32(append(appendDescriptor(wrapped, sectionData), codeBinary|wide), uint32(len(payload)))
	binary.BigEndian.PutUint32(wrapped, uint32(wrapping+size))
	s.unread = s.frame[:wrapping+size]
	return nil
}

func (s *socket) noteFlow(described []byte) {
	const incomingWindow = 1
	list, _ := cut(described)
	if fields := list.items(); len(fields) > incomingWindow {
		s.windowShut.Store(fields[incomingWindow].bits() == 0)
	}
}

// unwrap gives the encoded message that the library has received.
func unwrap(m *goamqp.Message) []byte {
	if len(m.Data) == 1 {
		return m.Data[0]
	}
	return bytes.Join(m.Data, nil)
}

// verbatim is a value that the library sends in place of the whole message.
type verbatim[Buffer writeBuffer] []byte

type writeBuffer interface {
	Reset()
	Append([]byte)
}

// Marshal is what the library calls to encode a value that it does not know.
func (v verbatim[Buffer]) Marshal(buffer Buffer) error {
	buffer.Reset()
	buffer.Append(v)
	return nil
}

// wrap makes a message that the library sends as exactly those bytes.
func wrap(encoded []byte) *goamqp.Message {
	return &goamqp.Message{Value: verbatimFor((*goamqp.Message).Marshal, encoded)}
}

// verbatimFor takes the type of the library's buffer, which is internal, from one of its methods.
func verbatimFor[Buffer writeBuffer](_ func(*goamqp.Message, Buffer) error, encoded []byte) verbatim[Buffer] {
	return encoded
}

// Write leaves p for send, and waits only while much is unsent.
func (s *socket) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.unsent) > socketBuffer && !s.closing {
		s.changed.Wait()
	}
	if s.closing {
		return 0, net.ErrClosed
	}
	s.unsent = append(s.unsent, p...)
	s.changed.Broadcast()
	return len(p), nil
}

// SetWriteDeadline does nothing, since Write does not use the network. Whoever waits for the broker sets the time limit.
func (s *socket) SetWriteDeadline(time.Time) error { return nil }

func (s *socket) send() {
	defer close(s.ended)
	var batch []byte
	for {
		s.mutex.Lock()
		for len(s.unsent) == 0 && !s.closing {
			s.changed.Wait()
		}
		batch, s.unsent = s.unsent, batch[:0]
		s.changed.Broadcast()
		s.mutex.Unlock()
		if len(batch) == 0 {
			return
		}
		if _, err := s.Conn.Write(batch); err != nil {
			s.abort()
			return
		}
	}
}

func (s *socket) stopWrites() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closing = true
	s.changed.Broadcast()
}

// Close hangs up once what was written has been sent.
func (s *socket) Close() error {
	s.stopWrites()
	select {
	case <-s.ended:
	case <-time.After(closePatience):
	}
	s.abort()
	return nil
}

// abort hangs up at once. It goes beneath TLS, whose goodbye would wait for a broker that is not reading.
func (s *socket) abort() {
	s.stopWrites()
	network := s.Conn
	if secure, ok := network.(*tls.Conn); ok {
		network = secure.NetConn()
	}
	_ = network.Close()
}
