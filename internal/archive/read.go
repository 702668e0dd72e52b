// Package archive reads and writes files of messages. docs/export-format.md describes them.
package archive

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warrener/warrener/protocol"
)

const (
	// Every line carries the version, so that any choice of lines is an export too.
	versionKey    = "warrener_export"
	formatVersion = 1
	// maxLineBytes fits the largest message that a reply can hold, with every byte spelt as \u0000.
	maxLineBytes = 6*protocol.MaxReplyBytes + 1<<20
)

// Entry is one message of a file, not yet decoded. It is valid until the next one is read.
type Entry struct {
	// Line is where the entry starts, from 1.
	Line int
	text []byte
}

// Entries reads a file from its start, as any editor may have saved it.
func Entries(file io.ReadSeeker) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			yield(Entry{}, ioError(err))
			return
		}
		scanner := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(file, 64<<10), unicode.BOMOverride(transform.Nop)))
		scanner.Split(longLines())
		scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
		line := Entry{Line: 1}
		for ; scanner.Scan(); line.Line++ {
			line.text = bytes.Trim(scanner.Bytes(), " \t\r\uFEFF") // joined files have marks in the middle
			if len(line.text) > 0 && !yield(line, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line, protocol.Errorf(protocol.CodeTooLarge, "the line is over the limit of %d bytes", maxLineBytes))
		} else if err != nil {
			yield(line, ioError(err))
		}
	}
}

// longLines is bufio.ScanLines, but does not search a line from its start again after each short read.
func longLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// Size is the number of bytes that the entry takes in its file.
func (l Entry) Size() int { return len(l.text) }

// Message refuses a line that is not exactly a message in a known version.
func (l Entry) Message() (m protocol.Message, err error) {
	fields, err := l.fields()
	if err != nil {
		return m, err
	}
	number, _ := fields[versionKey].(json.Number)
	_, hasBody := fields["body"].(string)
	switch version, err := number.Float64(); {
	case err != nil:
		return m, malformed("it has no number in %q, so it is no line of an export", versionKey).
			WithHint(`to a message written by hand, add "%s":%d`, versionKey, formatVersion)
	case version != formatVersion:
		return m, malformed("its %q is %v, and this release reads %d", versionKey, version, formatVersion).
			WithHint("import it with the release that wrote it")
	case !hasBody:
		return m, malformed(`"body" must be a string`).WithHint("JSON in a body is written as text; with jq, use tojson")
	}
	delete(fields, versionKey)
	if err := protocol.Bind(fields, &m); err != nil {
		known := protocol.AsError(err)
		return m, &protocol.Error{Code: known.Code, Message: strings.Replace(known.Message, "unknown parameter", "unknown field", 1), Hint: known.Hint}
	}
	m.Origin = nil // it is derived from the rest, and would only fill the command
	return m, nil
}

func (l Entry) fields() (map[string]any, error) {
	if !utf8.Valid(l.text) {
		return nil, malformed("the text is not UTF-8").WithHint("save the file as UTF-8")
	}
	var value any
	err := protocol.JSON.Unmarshal(l.text, &value)
	if fields, isObject := value.(map[string]any); err == nil && isObject {
		return fields, nil
	}
	if errors.Is(err, protocol.CodeTooLarge) {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "%s", strings.Replace(protocol.AsError(err).Message, "the body", "it", 1))
	}
	problem := "not a JSON object"
	if err != nil {
		problem = protocol.AsError(err).Message
	}
	if bytes.Contains(l.text, []byte("}\r{")) {
		problem = "lines end with CR alone, and must end with LF or CRLF"
	}
	return nil, malformed("%s", problem).WithHint("each line must be one whole message; with jq, use -c")
}

// CodeIO is the code of a failure to read or write a file, as against a fault in its content.
const CodeIO protocol.Code = "io"

func ioError(err error) error { return protocol.Errorf(CodeIO, "%v", err) }

func malformed(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeBadRequest, format, args...)
}
