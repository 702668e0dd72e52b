package archive

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// Every line carries the version, so that any choice of lines is an export too.
const (
	versionKey    = "warrener_export"
	formatVersion = 1
)

var lineStart = fmt.Sprintf(`{"%s":%d,`, versionKey, formatVersion)

// Write adds m to an export as one line. It leaves a failure to write for Flush to report.
func Write(to *bufio.Writer, m protocol.Message) error {
	encoded, err := m.MarshalJSON()
	if err == nil {
		_, _ = to.WriteString(lineStart)
		_, _ = to.WriteString(display.SafeJSON(encoded[1:]))
		_ = to.WriteByte('\n')
	}
	return err
}

// fromExport refuses what is not exactly a message in a known version.
func fromExport(fields object) (protocol.Message, error) {
	number, _ := fields[versionKey].(json.Number)
	version, err := number.Float64()
	_, hasBody := fields["body"].(string)
	switch {
	case err != nil:
		return protocol.Message{}, malformed("it has no number in %q, and is no message of another tool", versionKey).
			WithHint("to a message written by hand, add \"%s\":%d\n%s", versionKey, formatVersion, knownFormats)
	case version != formatVersion:
		return protocol.Message{}, malformed("its %q is %v, and this release reads %d", versionKey, version, formatVersion).
			WithHint("import it with the release that wrote it")
	case !hasBody:
		return protocol.Message{}, malformed(`"body" must be a string`).WithHint("JSON in a body is written as text; with jq, use tojson")
	}
	delete(fields, versionKey)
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
