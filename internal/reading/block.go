package reading

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"slices"
	"sync"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/protocol"
)

// A block is some neighbouring messages in a Reading's file. Most questions need no bodies, so those are kept apart:
//
//	an entry for each message | its line of an export, with an empty body, for each | the bodies as they are
//
// An entry has the two checksums, and then where the message's line and its body end.
type block struct {
	offset          int64
	first, count    int // first is its first message's position in the reading
	listing, bodies int // bytes: of the entries and lines together, and of the bodies
}

const (
	checksumBytes = len(protocol.Checksum{})
	entryBytes    = 2*checksumBytes + 8
	// blockBytes is the size at which a block is closed.
	blockBytes = 512 << 10
)

// blockWriter gathers a block.
type blockWriter struct {
	entries, bodies []byte
	lines           bytes.Buffer
	buffered        *bufio.Writer
}

func (w *blockWriter) add(m protocol.Message) error {
	entries, err := hex.AppendDecode(w.entries, []byte(m.Checksum+m.ExactChecksum()))
	if err != nil || len(entries) != len(w.entries)+2*checksumBytes || m.Truncated {
		return protocol.Errorf(protocol.CodeBadRequest, "a reading takes only whole messages with their checksums")
	}
	if w.buffered == nil {
		w.buffered = bufio.NewWriter(&w.lines)
	}
	w.bodies, m.Body, m.Checksum = append(w.bodies, m.Body...), nil, ""
	if err := archive.Write(w.buffered, m); err != nil {
		return err
	}
	w.entries = binary.BigEndian.AppendUint32(entries, uint32(w.lines.Len()+w.buffered.Buffered()))
	w.entries = binary.BigEndian.AppendUint32(w.entries, uint32(len(w.bodies)))
	return nil
}

func (w *blockWriter) size() int { return len(w.entries) + w.lines.Len() + len(w.bodies) }

// flush writes the block that follows last, and starts afresh.
func (w *blockWriter) flush(to io.WriterAt, last block) (block, error) {
	_ = w.buffered.Flush() // a bytes.Buffer takes anything
	b := block{
		offset: last.offset + int64(last.listing+last.bodies), first: last.first + last.count,
		count: len(w.entries) / entryBytes, listing: len(w.entries) + w.lines.Len(), bodies: len(w.bodies),
	}
	_, err := io.Copy(io.NewOffsetWriter(to, b.offset), io.MultiReader(bytes.NewReader(w.entries), &w.lines, bytes.NewReader(w.bodies)))
	w.entries, w.bodies = w.entries[:0], w.bodies[:0]
	return b, diskError(err)
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return protocol.Errorf(archive.CodeIO, "the reading's temporary file failed: %v", err).
		WithHint("make room in the folder for temporary files, or set TMPDIR to another")
}

// openBlock is a block that a question is reading.
type openBlock struct {
	block
	file io.ReaderAt
	// only has the positions of the messages to read.
	only    positions
	buffer  *[]byte
	listed  []byte
	content []byte // the bodies, if most of them are needed
}

var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (b *openBlock) Size() int { return b.listing + b.bodies }

func (b *openBlock) Release() {
	if b.buffer != nil && cap(*b.buffer) <= 4*blockBytes {
		spareBuffers.Put(b.buffer)
	}
}

func (b *openBlock) each(reader *protocol.ExportReader, use func(*protocol.Message, stored)) error {
	if err := b.load(reader.Parts.Body()); err != nil {
		return err
	}
	lines, m := b.listed[b.count*entryBytes:], &protocol.Message{}
	for i := range b.count {
		if !b.only.has(b.first + i) {
			continue
		}
		start, end := b.span(i, 0)
		where := stored{line: lines[start : end-1], block: b, index: i}
		whole, err := reader.Read(where.line, m)
		if whole {
			where.line = nil
		}
		if err == nil && (whole || reader.Parts.Body()) {
			m.Body, err = b.body(i)
		}
		if err != nil {
			return err
		}
		use(m, where)
	}
	return nil
}

func (b *openBlock) load(withBodies bool) error {
	length := b.listing
	if withBodies {
		length += b.bodies
	}
	b.buffer = spareBuffers.Get().(*[]byte)
	*b.buffer = slices.Grow((*b.buffer)[:0], length)[:length]
	_, err := b.file.ReadAt(*b.buffer, b.offset)
	b.listed, b.content = (*b.buffer)[:b.listing], (*b.buffer)[b.listing:]
	return diskError(err)
}

// span is where a message's line (0) or its body (1) lies among the others.
func (b *openBlock) span(index, part int) (start, end int) {
	at := index*entryBytes + 2*checksumBytes + 4*part
	if index > 0 {
		start = int(binary.BigEndian.Uint32(b.listed[at-entryBytes:]))
	}
	return start, int(binary.BigEndian.Uint32(b.listed[at:]))
}

// body is a copy, since the block's memory is used again.
func (b *openBlock) body(index int) ([]byte, error) {
	start, end := b.span(index, 1)
	if end <= len(b.content) {
		return bytes.Clone(b.content[start:end]), nil
	}
	body := make([]byte, end-start)
	_, err := b.file.ReadAt(body, b.offset+int64(b.listing+start))
	return body, diskError(err)
}

func (b *openBlock) checksums(index int) (plain, exact protocol.Checksum) {
	entry := b.listed[index*entryBytes:]
	return protocol.Checksum(entry), protocol.Checksum(entry[checksumBytes:])
}
