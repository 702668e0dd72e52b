package archive

import (
	"bufio"
	"fmt"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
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
