package archive

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var (
	lineStart  = fmt.Appendf(nil, `{"%s":%d,`, protocol.ExportVersionKey, protocol.ExportVersion)
	spareLines = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// Write adds m to an export as one line. It leaves a failure to write for Flush to report.
func Write(to *bufio.Writer, m protocol.Message) error {
	encoded := spareLines.Get().(*bytes.Buffer)
	defer spareLines.Put(encoded)
	encoded.Reset()
	err := m.AppendJSON(encoded)
	if err == nil {
		_, _ = to.Write(lineStart)
		_, _ = to.Write(display.SafeJSON(encoded.Bytes()[1:]))
		_ = to.WriteByte('\n')
	}
	return err
}

// fromExport is the slow way to read an object that the reader of exports has refused. Its errors are worded for a person.
func fromExport(fields object, refusal error) (m protocol.Message, _ error) {
	const key, known = protocol.ExportVersionKey, protocol.ExportVersion
	number, _ := fields[key].(json.Number)
	version, err := number.Float64()
	_, hasBody := fields["body"].(string)
	switch {
	case err != nil:
		return m, malformed("it has no number in %q, and is no message of another tool", key).
			WithHint("to a message written by hand, add \"%s\":%d\n%s", key, known, knownFormats)
	case version != known:
		return m, malformed("its %q is %v, and this release reads %d", key, version, known).WithHint("import it with the release that wrote it")
	case !hasBody:
		return m, malformed(`"body" must be a string`).WithHint("JSON in a body is written as text; with jq, use tojson")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](refusal); ok { // parseObject has found every other such fault
		return m, malformed(`%.80q has a \u escape that is only half of a character`, syntax.JSONPointer).
			WithHint(`give a body that is not UTF-8 with "body_encoding":"base64"`)
	}
	delete(fields, key)
	return bind(fields)
}

// bind reads fields that are named as in an export.
func bind(fields object) (m protocol.Message, err error) {
	if err := protocol.Bind(fields, &m); err != nil {
		reworded := *protocol.AsError(err)
		reworded.Message = strings.Replace(reworded.Message, "unknown parameter", "unknown field", 1)
		return m, &reworded
	}
	return m, nil
}
