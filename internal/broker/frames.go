package broker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"sync/atomic"
)

// The library closes the connection on a message whose headers it cannot parse, and it cannot tell a
// priority of 0 from none. So the socket translates content header frames in both directions (see
// translate.go), and lifts the library's limit on their size. Every other frame passes as it is.

const (
	frameMethod = 1
	frameHeader = 2
	frameEnd    = 0xce
	// frameStart is the length of a frame's type, channel and size.
	frameStart = 7
	// greetingLength is that of the protocol header, which a client sends before its first frame.
	greetingLength = 8
	// maxFrameSize is RabbitMQ's default, and so the most that any consumer can be expected to read.
	maxFrameSize = 128 << 10
	// frameMaxAt is where frame_max stands in a connection.tune or tune-ok frame.
	frameMaxAt = frameStart + 6
)

// These are methods, each as its class and its number.
const (
	connectionTune   = 10<<16 | 30
	connectionTuneOK = 10<<16 | 31
	basicCancel      = 60<<16 | 30
	basicCancelOK    = 60<<16 | 31
)

// dialogue is what the socket has learnt from the frames in both directions.
type dialogue struct {
	// frameSize is the limit that the broker is told. The library is told that there is none, because
	// the broker exceeds it when dead-lettering has grown a message's headers.
	frameSize atomic.Uint32
	// cancels counts the consumers whose cancellation the broker has not yet confirmed.
	cancels atomic.Int32
}

// methodOf gives the method of a whole frame, or 0 if it has none.
func methodOf(frame []byte) uint32 {
	if frame[0] != frameMethod || len(frame) <= frameStart+4 {
		return 0
	}
	return binary.BigEndian.Uint32(frame[frameStart:])
}

// frameLength is that of the whole frame that begins with start.
func frameLength(start []byte) int { return frameStart + int(binary.BigEndian.Uint32(start[3:])) + 1 }

// isInspected reports whether a frame is read whole before it is passed on. Bodies are not.
func isInspected(start []byte) bool { return start[0] == frameMethod || start[0] == frameHeader }

// frameReader gives the library the broker's frames in a form that it can read.
type frameReader struct {
	from *bufio.Reader
	*dialogue

	passing int    // bytes of the current frame that are still to pass unchanged
	patched []byte // or else what is left of its replacement
	scratch []byte
}

func (r *frameReader) Read(p []byte) (int, error) {
	if r.passing == 0 && len(r.patched) == 0 {
		if err := r.nextFrame(); err != nil {
			return 0, err
		}
	}
	if r.passing > 0 {
		n, err := r.from.Read(p[:min(len(p), r.passing)])
		r.passing -= n
		return n, err
	}
	n := copy(p, r.patched)
	r.patched = r.patched[n:]
	if len(r.patched) == 0 {
		r.patched = nil // a large frame is not kept
	}
	return n, nil
}

func (r *frameReader) nextFrame() error {
	start, err := r.from.Peek(frameStart)
	if err != nil {
		return err
	}
	if !isInspected(start) {
		r.passing = frameLength(start)
		return nil
	}
	frame, err := r.take(frameLength(start))
	if err != nil {
		return err
	}
	r.patched = frame
	switch {
	case frame[0] == frameHeader:
		if translated := forLibrary(r.scratch, frame); translated != nil {
			r.patched, r.scratch = translated, reusable(translated)
		}
	case methodOf(frame) == basicCancelOK:
		r.cancels.Add(-1)
	case methodOf(frame) == connectionTune && len(frame) > frameMaxAt+4:
		offered := binary.BigEndian.Uint32(frame[frameMaxAt:])
		if offered == 0 || offered > maxFrameSize {
			offered = maxFrameSize
		}
		r.frameSize.Store(offered)
		binary.BigEndian.PutUint32(frame[frameMaxAt:], 0)
	}
	return nil
}

// take consumes a frame. The bytes are valid until the next read.
func (r *frameReader) take(length int) ([]byte, error) {
	if length > r.from.Size() {
		var frame bytes.Buffer // it grows with what arrives, not with what the frame claims
		_, err := io.CopyN(&frame, r.from, int64(length))
		return frame.Bytes(), err
	}
	frame, err := r.from.Peek(length)
	_, _ = r.from.Discard(len(frame))
	return frame, err
}

// frameWriter gives the broker the library's frames with the reader's translation undone.
// The library's writes may begin and end anywhere in a frame.
type frameWriter struct {
	to *bufio.Writer
	*dialogue

	passing int    // bytes of the current frame that are still to pass unchanged
	held    []byte // or else as much of it as has been written
	scratch []byte
}

func (w *frameWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		if rest := p[written:]; w.passing > 0 {
			n, err = w.to.Write(rest[:min(len(rest), w.passing)])
			w.passing -= n
		} else {
			n, err = w.collect(rest)
		}
		written += n
	}
	return written, err
}

// collect takes from p what is missing of a frame's start, or of a frame that is inspected.
func (w *frameWriter) collect(p []byte) (int, error) {
	wanted := frameStart
	if len(w.held) >= frameStart {
		wanted = frameLength(w.held)
	}
	n := min(len(p), wanted-len(w.held))
	w.held = append(w.held, p[:n]...)
	frame := w.held
	switch {
	case len(frame) < wanted, wanted == frameStart && isInspected(frame):
		return n, nil
	case wanted == frameStart:
		w.passing = frameLength(frame) - frameStart
	case frame[0] == frameHeader:
		if translated := forBroker(w.scratch, frame); translated != nil {
			frame, w.scratch = translated, reusable(translated)
		}
	case methodOf(frame) == basicCancel && frame[len(frame)-2] == 0: // the last field is no-wait
		w.cancels.Add(1)
	case methodOf(frame) == connectionTuneOK:
		binary.BigEndian.PutUint32(frame[frameMaxAt:], w.frameSize.Load())
	}
	w.held = reusable(w.held)
	_, err := w.to.Write(frame)
	return n, err
}

// reusable empties a buffer for the next frame, unless it is too large to keep for a connection's life.
func reusable(buffer []byte) []byte {
	if cap(buffer) > 2*maxFrameSize {
		return nil
	}
	return buffer[:0]
}

// The positions of a message's properties in a content header.
const (
	propertyHeaders   = 2
	propertyMode      = 3
	propertyPriority  = 4
	propertyTimestamp = 9
	propertyClusterID = 13
	// flagsAt is where the property flags stand in a frame, after the class, the weight and the body's size.
	flagsAt = frameStart + 12
)

// properties are the encoded properties of a content header, nil where one is absent.
type properties [14][]byte

func propertyFlag(position int) uint16 { return 1 << (15 - position) }

// parse reports false for a frame that is malformed.
func (p *properties) parse(frame []byte) bool {
	if len(frame) < flagsAt+3 {
		return false
	}
	flags, rest := binary.BigEndian.Uint16(frame[flagsAt:]), frame[flagsAt+2:len(frame)-1]
	for position := range p {
		if flags&propertyFlag(position) == 0 {
			continue
		}
		length := 1
		switch {
		case position == propertyMode, position == propertyPriority:
		case position == propertyTimestamp:
			length = 8
		case position == propertyHeaders:
			length = longLength(rest)
		case len(rest) > 0:
			length += int(rest[0])
		}
		if length > len(rest) {
			return false
		}
		p[position], rest = rest[:length], rest[length:]
	}
	return true
}

// entries are those of the headers table, without its length.
func (p *properties) entries() []byte { return p[propertyHeaders][min(4, len(p[propertyHeaders])):] }

// appendFrame writes the frame original with these properties, and with the headers that appendEntries writes.
func (p *properties) appendFrame(out, original []byte, appendEntries func([]byte) []byte) []byte {
	out = append(out, original[:flagsAt+2]...)
	var flags uint16
	for position, encoded := range p {
		before := len(out)
		if position == propertyHeaders {
			out = appendLong(out, appendEntries)
		} else {
			out = append(out, encoded...)
		}
		if position == propertyHeaders && len(out) == before+4 {
			out = out[:before] // the library leaves an empty table out too
		}
		if len(out) > before {
			flags |= propertyFlag(position)
		}
	}
	binary.BigEndian.PutUint16(out[flagsAt:], flags)
	binary.BigEndian.PutUint32(out[3:], uint32(len(out)-frameStart))
	return append(out, frameEnd)
}
