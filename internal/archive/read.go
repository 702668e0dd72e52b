// Package archive writes exports, and reads them and the dumps of other tools.
// docs/export-format.md describes the formats.
package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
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

// Loss says, for a person, what a format does not record. It is empty for an export, which records everything.
type Loss string

// Saved is a message as a file or a folder has it, or else the reason why that place gives none.
type Saved struct {
	Place
	// Size is the number of bytes that the message takes where it is stored.
	Size    int
	Message protocol.Message
	Loss    Loss
	Err     error
	// Fatal means that nothing after Err can be read, although there may be more.
	Fatal bool

	// partial is the line of a message that lacks the parts which its reader did not need.
	partial []byte
}

// entry is one message, not yet decoded. It has one of json, decode and fatal.
type entry struct {
	Place
	size   int
	json   []byte
	decode func() (protocol.Message, Loss, error)
	fatal  error
}

// read refuses an entry that is not exactly one whole message.
func (e *entry) read(reader *protocol.ExportReader, into *Saved) {
	*into = Saved{Place: e.Place, Size: e.size}
	switch {
	case e.fatal != nil:
		into.Err, into.Fatal = e.fatal, true
	case e.decode != nil:
		into.Message, into.Loss, into.Err = e.decode()
	default:
		whole, refusal := reader.Read(e.json, &into.Message)
		if refusal != nil {
			into.Message, into.Loss, into.Err = fromOtherJSON(e.json, refusal)
		} else if !whole {
			into.partial = e.json
		}
	}
	if into.Err == nil && into.Message.Truncated {
		into.Err = malformed("it has only the start of its body").WithHint("`warrener export` saves whole messages")
	}
}

// entriesOf reads a file as any editor may have saved it. An entry's json is valid until the next one is read.
func entriesOf(file io.Reader) iter.Seq[entry] {
	text := bufio.NewReader(file)
	if start, _ := text.Peek(1); string(start) != "{" { // a transformer would copy plain UTF-8 twice
		text = bufio.NewReader(asUTF8(text))
	}
	start, _ := text.Peek(1024) // the next read gives the error again
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte(tableCorner)) {
		return tableEntries(text)
	}
	return jsonEntries(text, objectSplitter{line: 1, byLines: true})
}

func asUTF8(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

func newScanner(text io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, pieceBytes), maxEntryBytes)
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

func ioError(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return protocol.Errorf(CodeIO, "cannot read %s: %v", failure.Path, failure.Err)
	}
	return protocol.Errorf(CodeIO, "%v", err)
}

func malformed(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeBadRequest, format, args...)
}
