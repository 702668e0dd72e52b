package archive

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/warrener/warrener/protocol"
)

// object is a decoded JSON object, whose numbers are json.Number.
type object = map[string]any

// jsonEntries gives the objects of a text, whether they follow one another or stand in arrays.
func jsonEntries(text io.Reader, objects objectSplitter) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		scanner := newScanner(text)
		scanner.Split(objects.split)
		for scanner.Scan() {
			if !yield(entry{Place: objects.place, size: len(scanner.Bytes()), json: scanner.Bytes()}) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(entry{Place: objects.place, fatal: scanError(err)})
		}
	}
}

// objectSplitter finds where each object starts and ends, and leaves its syntax to the decoder. A JSON
// decoder alone would not do: it neither counts lines nor reads on past the byte order marks of joined files.
type objectSplitter struct {
	// byLines takes a line of an export for one object without looking inside, which is many times as fast.
	byLines bool

	place    Place // of the object that is being read
	line     int   // where reading has got to
	lastLine int   // where the object before ended
	inArray  bool

	scanned  int // bytes of the object, so that a short read does not start it again
	depth    int
	inString bool
}

var byteOrderMark = []byte("\uFEFF")

func (s *objectSplitter) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if s.scanned == 0 {
		advance = s.skipBetween(data)
		data = data[advance:]
		if !atEOF && !utf8.FullRune(data) || len(data) == 0 && !s.inArray {
			return advance, nil, nil
		}
		length, known := s.exportLine(data, atEOF)
		if !known {
			return advance, nil, nil
		}
		s.place = Place{Number: s.place.Number + 1, Line: s.line, OwnLine: !s.inArray && s.line > s.lastLine}
		if length > 0 {
			s.lastLine = s.line
			return advance + length, data[:length], nil
		}
		if len(data) == 0 {
			return 0, nil, malformed("the file ends before its array does").WithHint("it was cut short; save it again")
		}
		if data[0] != '{' {
			return 0, nil, errNotAnObject(data)
		}
	}
	ended := s.scanObject(data)
	if !ended && !atEOF {
		return advance, nil, nil
	}
	token = data[:s.scanned]
	s.line += bytes.Count(token, []byte("\n"))
	s.lastLine, s.scanned, s.depth, s.inString = s.line, 0, 0, false
	return advance + len(token), token, nil
}

// exportLine is the length of the line that data starts with, if that starts as Write's lines do and ends with an
// object. Otherwise it is 0. Within an object, no "}" is ever followed by a "{". It is not known if data is too short to tell.
func (s *objectSplitter) exportLine(data []byte, atEOF bool) (length int, known bool) {
	if !s.byLines || s.inArray || !bytes.HasPrefix(data, lineStart) {
		return 0, true
	}
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	if len(rest) == 0 && !atEOF {
		s.byLines = len(line) < protocol.MaxCommandBytes // the file may have no line ends at all
		return 0, !s.byLines
	}
	line = bytes.TrimSuffix(line, []byte("\r"))
	if line[len(line)-1] != '}' || len(rest) > 0 && rest[0] != '{' {
		return 0, true
	}
	return len(line), true
}

// skipBetween passes over what may stand between two objects.
func (s *objectSplitter) skipBetween(data []byte) (skipped int) {
	for ; skipped < len(data); skipped++ {
		switch c := data[skipped]; {
		case c == '\n':
			s.line++
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			s.inArray = !s.inArray
		case bytes.HasPrefix(data[skipped:], byteOrderMark):
			skipped += len(byteOrderMark) - 1
		case c != ' ' && c != '\t' && c != '\r' && c != ',':
			return skipped
		}
	}
	return skipped
}

// scanObject reads on, and reports whether the object has ended. A line break
// in a string ends it too, so that a line that was cut does not swallow the next.
func (s *objectSplitter) scanObject(data []byte) (ended bool) {
	i, depth, inString := s.scanned, s.depth, s.inString
	for ; i < len(data) && !ended; i++ {
		switch c := data[i]; {
		case !structural[c]:
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
			ended = c == '\n'
		case c == '{':
			depth++
		case c == '}':
			depth--
			ended = depth == 0
		}
	}
	if i > len(data) { // the data ends with a backslash, which is read again with what it escapes
		i = len(data) - 1
	}
	s.scanned, s.depth, s.inString = i, depth, inString
	return ended
}

var structural = [256]bool{'"': true, '\\': true, '\n': true, '{': true, '}': true}

const knownFormats = "Warrener reads exports, the JSON of the management API's get, of rabbitmqadmin and of rabtap, " +
	"the default table of rabbitmqadmin 2, and the folders of rabtap and rabbitmq-dump-queue"

func errNotAnObject(text []byte) error {
	if bytes.HasPrefix(text, []byte("+-")) {
		return malformed("it is a table that does not hold whole messages").
			WithHint("run rabbitmqadmin 1 with --format=raw_json, or rabbitmqadmin 2 with its default table style")
	}
	return malformed("not a JSON object").WithHint(knownFormats)
}

// fromOtherJSON is for an object that the reader of exports has refused. It tells the
// other formats apart by a field that only one of them has.
func fromOtherJSON(encoded []byte, refusal error) (protocol.Message, Loss, error) {
	fields, err := parseObject(encoded)
	switch {
	case err != nil:
		return protocol.Message{}, "", err
	case has(fields, protocol.ExportVersionKey):
	case has(fields, "payload_encoding"), has(fields, "payload_bytes"):
		return fromManagement(fields)
	case has(fields, "RoutingKey"):
		return fromRabtap(fields)
	}
	m, err := fromExport(fields, refusal)
	return m, "", err
}

func parseObject(encoded []byte) (object, error) {
	if !utf8.Valid(encoded) {
		return nil, malformed("the text is not UTF-8").WithHint("save the file as UTF-8")
	}
	var value any
	err := protocol.JSON.Unmarshal(encoded, &value)
	if errors.Is(err, protocol.CodeTooLarge) {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "%s", strings.Replace(protocol.AsError(err).Message, "the body", "it", 1))
	}
	if err != nil {
		return nil, err
	}
	fields, isObject := value.(object)
	if !isObject {
		return nil, errNotAnObject(encoded)
	}
	return fields, nil
}

func has(fields object, name string) bool {
	_, present := fields[name]
	return present
}
