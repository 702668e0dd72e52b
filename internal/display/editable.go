package display

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// Editable is a body as a person gets it to edit. Long JSON with no spacing of its own is indented there, and compacted again afterwards.
type Editable struct{ Original, Text string }

const longLine = 100

// ForEditor lays a body out for editing.
func ForEditor(original string) Editable {
	if len(original) > longLine && compacted(original) == original {
		return Editable{original, Indent([]byte(original))}
	}
	return Editable{original, original}
}

// compacted is empty for anything but JSON.
func compacted(text string) string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return ""
	}
	return compact.String()
}

// IsJSON reports whether the body is JSON.
func (e Editable) IsJSON() bool { return json.Valid([]byte(e.Text)) }

// Restore undoes the indenting, and the line end that most editors add.
func (e Editable) Restore(edited string) string {
	if e.Text != e.Original {
		return cmp.Or(compacted(edited), edited)
	}
	if !strings.HasSuffix(e.Original, "\n") {
		return strings.TrimSuffix(strings.TrimSuffix(edited, "\n"), "\r")
	}
	return edited
}
