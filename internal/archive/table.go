package archive

import (
	"encoding/json"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// rabbitmqadmin 2 prints messages only as a table. This file reads its default style, which is drawn with these.
const (
	tableCorner = "┌"
	tableRule   = "├"
	tableEnd    = "└"
	tableBar    = "│"
)

var tableHeading = []string{
	"payload_bytes", "redelivered", "exchange", "routing_key", "message_count", "properties", "payload", "payload_encoding",
}

// tableRow has the lines of each cell, by the column's heading.
type tableRow map[string][]string

// tableEntries gives a message for each row. A row takes as many lines as its tallest cell, and ends at a rule.
func tableEntries(text io.Reader) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		scanner, row, next, closed := newScanner(text), tableRow{}, entry{Place: Place{OwnLine: true}}, false
		var err error
		for number := 1; err == nil && scanner.Scan(); number++ {
			line := strings.Trim(scanner.Text(), " \t\uFEFF")
			if line == "" {
				continue
			}
			closed = strings.HasPrefix(line, tableEnd)
			if len(row) == 0 {
				next.Line, next.size = number, 0
			}
			switch {
			case strings.HasPrefix(line, tableCorner):
			case !closed && !strings.HasPrefix(line, tableRule):
				next.size += len(line)
				err = row.add(line, next.size)
			case len(row) > 0:
				next.Number++
				next.decode, row = row.decode, tableRow{}
				if !yield(next) {
					return
				}
			}
		}
		if err == nil {
			err = scanner.Err()
		}
		if err == nil && !closed {
			err = malformed("the file ends before its table does").WithHint("it was cut short; save it again")
		}
		if err != nil {
			yield(entry{Place: next.Place, fatal: scanError(err)})
		}
	}
}

// add takes one more line of the row, which then has size bytes. It passes over the table's heading.
func (r tableRow) add(line string, size int) error {
	if size > maxEntryBytes {
		return errEntryTooLarge
	}
	cells := strings.Split(line, tableBar)
	if len(cells) != len(tableHeading)+2 {
		return malformed("it does not have the %d columns of rabbitmqadmin's get messages", len(tableHeading)).
			WithHint("a message that contains %s cannot be read from a table; get it as JSON from the management API", tableBar)
	}
	cells = cells[1 : len(cells)-1]
	for i, cell := range cells {
		cells[i] = strings.TrimRight(strings.TrimPrefix(cell, " "), " ")
	}
	if slices.Equal(cells, tableHeading) {
		return nil
	}
	for i, column := range tableHeading {
		r[column] = append(r[column], cells[i])
	}
	return nil
}

// decode gives the row the form in which the management API gave it. The table's padding hides
// white space at the ends of a payload's lines, so such a payload fails the check of its size.
func (r tableRow) decode() (protocol.Message, Loss, error) {
	cell := func(column string) string { return strings.TrimRight(strings.Join(r[column], "\n"), "\n") }
	properties := object{}
	for line := range strings.Lines(cell("properties")) {
		name, encoded, _ := strings.Cut(line, ": ")
		var value any
		if err := protocol.JSON.Unmarshal([]byte(encoded), &value); err != nil {
			return protocol.Message{}, "", malformed("the property %.40q: %s", name, protocol.AsError(err).Message)
		}
		properties[name] = value
	}
	return fromManagement(object{
		"exchange": cell("exchange"), "routing_key": cell("routing_key"), "properties": properties,
		"payload": cell("payload"), "payload_encoding": cell("payload_encoding"), "payload_bytes": json.Number(cell("payload_bytes")),
	})
}
