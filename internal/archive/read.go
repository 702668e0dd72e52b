// Package archive writes exports, and reads them and the dumps of other tools.
// docs/export-format.md describes the formats.
package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warrener/warrener/protocol"
)

// maxEntryBytes fits the largest message that a reply can hold, with every byte spelt as \u0000.
const maxEntryBytes = 6*protocol.MaxReplyBytes + 1<<20

// Place is where a message stands in a file or a folder.
type Place struct {
	// Number counts messages from 1.
	Number int
	// Line is where the message starts, or 0 in a folder.
	Line int
	// OwnLine means that the line is enough to find the message. In a JSON array it is not.
	OwnLine bool
	// File is the name that the message's files have in a folder.
	File string
}

func (p Place) String() string {
	switch {
	case p.File != "":
		return p.File
	case p.OwnLine:
		return fmt.Sprintf("line %d", p.Line)
	}
	return fmt.Sprintf("message %d, line %d", p.Number, p.Line)
}

// Entry is one message, not yet decoded. It is valid until the next one is read.
// An entry that comes with an error has only its place.
type Entry struct {
	Place
	// Size is the number of bytes that the message takes where it is stored.
	Size   int
	decode func() (protocol.Message, Loss, error)
}

// Loss says, for a person, what a format does not record. It is empty for an export, which records everything.
type Loss string

// Decode refuses an entry that is not exactly one whole message.
// It leaves out what is derived from the rest, and would only fill a command.
func (e Entry) Decode() (protocol.Message, Loss, error) {
	m, loss, err := e.decode()
	m.Origin, m.Requeue = nil, ""
	return m, loss, err
}

// Message is Decode for a reader that has no use for the loss.
func (e Entry) Message() (protocol.Message, error) {
	m, _, err := e.Decode()
	return m, err
}

// Entries reads a file from its start, as any editor may have saved it. It holds one message at a time.
func Entries(file io.ReadSeeker) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			yield(Entry{}, ioError(err))
			return
		}
		entriesOf(utf8Reader(file))(yield)
	}
}

func entriesOf(text *bufio.Reader) iter.Seq2[Entry, error] {
	start, _ := text.Peek(1024) // the next read gives the error again
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte(tableCorner)) {
		return tableEntries(text)
	}
	return jsonEntries(text)
}

func asUTF8(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

func newScanner(text io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), maxEntryBytes)
	return scanner
}

var errEntryTooLarge = protocol.Errorf(protocol.CodeTooLarge, "it does not end within the limit of %d bytes", maxEntryBytes)

// scanError words what stopped a scanner.
func scanError(err error) error {
	if _, worded := errors.AsType[*protocol.Error](err); worded {
		return err
	}
	if errors.Is(err, bufio.ErrTooLong) {
		return errEntryTooLarge
	}
	return ioError(err)
}

// CodeIO is the code of a failure to read or write a file, as against a fault in its content.
const CodeIO protocol.Code = "io"

func ioError(err error) error { return protocol.Errorf(CodeIO, "%v", err) }

func malformed(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeBadRequest, format, args...)
}
