package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/warrener/warrener/protocol"
)

const (
	// diffWidth is where a long line is broken, so that a change far along it is not out of sight.
	diffWidth = 100
	diffLines = 40
)

// Edit puts what an edit does into words, without its values. It is empty if there is no edit.
func Edit(edit protocol.Edit) string {
	var parts []string
	if edit.Body != nil {
		parts = append(parts, "replace the body")
	}
	if edit.Patch != "" {
		parts = append(parts, "patch the body")
	}
	if len(edit.SetHeaders) > 0 {
		parts = append(parts, "set "+strings.Join(slices.Sorted(maps.Keys(edit.SetHeaders)), ", "))
	}
	if len(edit.RemoveHeaders) > 0 {
		parts = append(parts, "remove "+strings.Join(edit.RemoveHeaders, ", "))
	}
	return strings.Join(parts, "; ")
}

// Diff shows one message before and after an edit. Its first line names the message.
// Each of the others starts with -, + or a space, and is not yet escaped.
func Diff(sample protocol.EditSample) []string {
	title := "The edit of " + shortChecksum(sample.Checksum)
	if sample.Truncated {
		title += ", near its first change"
	}
	changes := udiff.Unified("", "", inShortLines(sample.Before), inShortLines(sample.After))
	if changes == "" {
		return []string{title + " changes no value."}
	}
	const headings = 3 // two for the files' names, and one for the first hunk's position
	lines := strings.Split(strings.TrimSuffix(changes, "\n"), "\n")[headings:]
	if more := len(lines) - diffLines; more > 0 {
		lines = append(lines[:diffLines], fmt.Sprintf("  … and %s more lines", Number(more)))
	}
	for i, line := range lines {
		if strings.HasPrefix(line, "@@") {
			lines[i] = "  …"
		}
	}
	return append([]string{title + ":"}, lines...)
}

// inShortLines lays text out for comparing, with a line for each value of JSON.
func inShortLines(text *string) string {
	if text == nil {
		return "(not readable as text)\n"
	}
	var out strings.Builder
	for line := range strings.SplitSeq(Indent([]byte(*text)), "\n") {
		for part := range slices.Chunk([]rune(" "+strings.TrimSuffix(line, "\r")), diffWidth) {
			out.WriteString(string(part) + "\n")
		}
	}
	return out.String()
}
