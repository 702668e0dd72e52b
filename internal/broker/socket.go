package broker

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	socketBuffer = 64 << 10
	// StallTimeout is how long the broker may take to accept or confirm a message.
	// It lets a short alarm or a leader election pass.
	StallTimeout = time.Minute
)

// socket sits under the library, which reads 4 KiB at a time without limit and
// makes a system call for each publish and ack. It also patches the frames that the library cannot express.
type socket struct {
	net.Conn
	reader   frameReader
	throttle atomic.Pointer[func()]
	failed   atomic.Bool // the network or Close ended it
	// roundTrip is how long connecting took.
	roundTrip time.Duration
	dialogue

	mutex   sync.Mutex
	writer  frameWriter
	holders atomic.Int32
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.reader = frameReader{from: bufio.NewReaderSize(network{s}, socketBuffer), dialogue: &s.dialogue}
	s.writer = frameWriter{to: bufio.NewWriterSize(network{s}, socketBuffer), dialogue: &s.dialogue, passing: greetingLength}
	return s
}

// startTLS puts TLS between the buffers and the network. It comes before any other use.
// Close still hangs up at once, since a TLS goodbye would wait for a broker that is not reading.
func (s *socket) startTLS(ctx context.Context, config *tls.Config) error {
	secure := tls.Client(bufferedNetwork{network{s}, s.reader.from}, config)
	s.reader.from = bufio.NewReaderSize(secure, socketBuffer)
	s.writer.to.Reset(secure)
	return secure.HandshakeContext(ctx)
}

func (s *socket) Read(p []byte) (int, error) { return s.reader.Read(p) }

func (s *socket) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	n, err := s.writer.Write(p)
	if err == nil && s.holders.Load() == 0 {
		err = s.writer.to.Flush()
	}
	return n, err
}

// hold leaves what write writes in the buffer, until a flush or any other write.
func (s *socket) hold(write func() error) error {
	s.holders.Add(1)
	defer s.holders.Add(-1)
	return write()
}

func (s *socket) flush() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.writer.to.Flush()
}

// network is the unbuffered side of a socket.
type network struct{ *socket }

func (n network) Read(p []byte) (int, error) {
	if wait := n.throttle.Load(); wait != nil && *wait != nil {
		(*wait)()
	}
	return n.note(n.Conn.Read(p))
}

func (n network) Write(p []byte) (int, error) {
	if err := n.SetWriteDeadline(time.Now().Add(StallTimeout)); err != nil {
		return n.note(0, err)
	}
	return n.note(n.Conn.Write(p))
}

func (n network) note(count int, err error) (int, error) {
	if err != nil {
		n.failed.Store(true)
		_ = n.Close() // a failed flush must end the reader too
	}
	return count, err
}

// bufferedNetwork is what TLS runs over. TLS reads a record at a time, and
// without the buffer each record would wait for the throttle.
type bufferedNetwork struct {
	network
	ahead *bufio.Reader
}

func (n bufferedNetwork) Read(p []byte) (int, error) { return n.ahead.Read(p) }
