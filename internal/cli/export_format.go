package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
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

var lineStart = fmt.Sprintf(`{"%s":%d,`, versionKey, formatVersion)

// writeLine leaves a failure to write for Flush to report.
func writeLine(to *bufio.Writer, m protocol.Message) error {
	encoded, err := m.MarshalJSON()
	if err == nil {
		_, _ = to.WriteString(lineStart)
		_, _ = to.WriteString(safeJSON(encoded[1:]))
		_ = to.WriteByte('\n')
	}
	return err
}

// exportLine is a line that is not blank. Its text is valid until the next one is read.
type exportLine struct {
	number int
	text   []byte
}

// exportLines reads a file from its start, as any editor may have saved it.
func exportLines(file io.ReadSeeker) iter.Seq2[exportLine, error] {
	return func(yield func(exportLine, error) bool) {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			yield(exportLine{}, ioError(err))
			return
		}
		scanner := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(file, 64<<10), unicode.BOMOverride(transform.Nop)))
		scanner.Split(longLines())
		scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
		line := exportLine{number: 1}
		for ; scanner.Scan(); line.number++ {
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

// message refuses a line that is not exactly a message in a known version.
func (l exportLine) message() (m protocol.Message, err error) {
	fields, err := l.fields()
	if err != nil {
		return m, err
	}
	number, _ := fields[versionKey].(json.Number)
	_, hasBody := fields["body"].(string)
	switch version, err := number.Float64(); {
	case err != nil:
		return m, usageError("it has no number in %q, so it is no line of an export", versionKey).
			WithHint(`to a message written by hand, add "%s":%d`, versionKey, formatVersion)
	case version != formatVersion:
		return m, usageError("its %q is %v, and this release reads %d", versionKey, version, formatVersion).
			WithHint("import it with the release that wrote it")
	case !hasBody:
		return m, usageError(`"body" must be a string`).WithHint("JSON in a body is written as text; with jq, use tojson")
	}
	delete(fields, versionKey)
	if err := protocol.Bind(fields, &m); err != nil {
		known := protocol.AsError(err)
		return m, &protocol.Error{Code: known.Code, Message: strings.Replace(known.Message, "unknown parameter", "unknown field", 1), Hint: known.Hint}
	}
	m.Origin = nil // it is derived from the rest, and would only fill the command
	return m, nil
}

func (l exportLine) fields() (map[string]any, error) {
	if !utf8.Valid(l.text) {
		return nil, usageError("the text is not UTF-8").WithHint("save the file as UTF-8")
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
	return nil, usageError("%s", problem).WithHint("each line must be one whole message; with jq, use -c")
}

// restorable returns the line's message if import can publish it.
func (s *session) restorable(l exportLine) (protocol.Message, error) {
	m, err := l.message()
	if err != nil {
		return m, err
	}
	c, err := s.connect()
	if err != nil {
		return m, err
	}
	return m, c.CheckMessage(s.ctx, m)
}

// isLineFault tells an error in a line's content from one that befell its reading.
func isLineFault(err error) bool {
	return errors.Is(err, protocol.CodeBadRequest) || errors.Is(err, protocol.CodeTooLarge)
}
