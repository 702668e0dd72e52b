package testenv

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// bareHeader is the content header frame of a message with no properties and no body, on the first channel.
var bareHeader = ContentHeader(0, "")

// Witness publishes and gets messages without a body as the raw bytes of their content header
// frames. It shows what is on the wire, including what the AMQP library cannot write or read.
type Witness struct {
	env     *Env
	socket  *witnessSocket
	channel *amqp.Channel
}

// Witness opens a connection that lasts until the test ends.
func (e *Env) Witness() *Witness {
	e.t.Helper()
	socket := &witnessSocket{received: make(chan string, 1)}
	socket.toSend.Store(new(bareHeader))
	conn, err := amqp.DialConfig(e.AMQPURL, amqp.Config{Dial: func(network, address string) (_ net.Conn, err error) {
		socket.Conn, err = new(net.Dialer).DialContext(e.t.Context(), network, address)
		socket.reader = bufio.NewReader(socket.Conn)
		return socket, err
	}})
	must(e.t, err, "connect")
	e.t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	must(e.t, err, "open a channel")
	must(e.t, channel.Confirm(false), "turn confirms on")
	return &Witness{e, socket, channel}
}

// Publish sends a frame, which must name channel 1, and waits for its confirm.
func (w *Witness) Publish(exchange, key, frame string) {
	w.env.t.Helper()
	w.socket.toSend.Store(&frame)
	confirm, err := w.channel.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{})
	if err != nil || !confirm.Wait() {
		w.env.t.Fatalf("the broker did not take the message: %v", err)
	}
}

// Get removes the next message and returns its frame.
func (w *Witness) Get(queue string) string {
	w.env.t.Helper()
	frame, delivery := w.take(queue)
	must(w.env.t, delivery.Ack(false), "acknowledge")
	return frame
}

// Reject rejects the next message, as a failing consumer would.
func (w *Witness) Reject(queue string) {
	w.env.t.Helper()
	_, delivery := w.take(queue)
	must(w.env.t, delivery.Reject(false), "reject")
}

func (w *Witness) take(queue string) (frame string, delivery amqp.Delivery) {
	w.env.t.Helper()
	Eventually(w.env.t, "a message in "+queue, func() (found bool) {
		var err error
		delivery, found, err = w.channel.Get(queue, false)
		must(w.env.t, err, "get from "+queue)
		return found
	})
	return <-w.socket.received, delivery
}

// witnessSocket lets the library see only bareHeader, and swaps that for the real frame in both directions.
type witnessSocket struct {
	net.Conn
	toSend   atomic.Pointer[string]
	received chan string

	reader *bufio.Reader
	unread []byte
}

func (s *witnessSocket) Write(p []byte) (int, error) {
	_, err := io.WriteString(s.Conn, strings.Replace(string(p), bareHeader, *s.toSend.Load(), 1))
	return len(p), err
}

func (s *witnessSocket) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		start, err := s.reader.Peek(7)
		if err != nil {
			return 0, err
		}
		s.unread = make([]byte, 8+binary.BigEndian.Uint32(start[3:]))
		if _, err := io.ReadFull(s.reader, s.unread); err != nil {
			return 0, err
		}
		if s.unread[0] == bareHeader[0] {
			s.received <- string(s.unread)
			s.unread = []byte(bareHeader)
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
