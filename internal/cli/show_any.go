package cli

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// showAny lays out a result that has no view of its own, so that a new method needs no code here.
func (s *session) showAny(c call, name string, result reflect.Value) {
	switch value := result.Interface().(type) {
	case protocol.Message:
		s.showMessage(value)
	case []protocol.Message:
		s.showMessages(value)
	case protocol.Counts:
		showCounts(s.say, c, value)
		s.showPlan(value)
	case protocol.Paging:
		s.showPaging(value)
	default:
		switch {
		case isRecord(result.Type()):
			s.showFields(c, result)
		case isRecords(result.Type()):
			s.showRecords(name, result)
		default:
			s.say("%s", cell(result))
		}
	}
}

// showFields prints a line for each plain field, and then the fields that have more to them.
func (s *session) showFields(c call, record reflect.Value) {
	var facts [][]string
	var parts []int
	for i := range record.NumField() {
		field, value := record.Type().Field(i), reflect.Indirect(record.Field(i))
		switch {
		case !field.IsExported() || !value.IsValid():
		case field.Anonymous || value.Type() == messageType || isRecords(value.Type()):
			parts = append(parts, i)
		case cell(record.Field(i)) != "":
			facts = append(facts, []string{wireWords(field), cell(record.Field(i))})
		}
	}
	s.table(facts)
	for _, i := range parts {
		s.showAny(c, wireWords(record.Type().Field(i)), reflect.Indirect(record.Field(i)))
	}
}

var messageType = reflect.TypeFor[protocol.Message]()

// holdsMessages reports whether a result is, or has a field that is, a message or a list of them.
func holdsMessages(result reflect.Type) bool {
	isMessages := func(t reflect.Type) bool {
		return t == messageType || t == reflect.PointerTo(messageType) || t == reflect.SliceOf(messageType)
	}
	return isMessages(result) || result.Kind() == reflect.Struct &&
		slices.ContainsFunc(reflect.VisibleFields(result), func(field reflect.StructField) bool { return isMessages(field.Type) })
}

// isRecord tells a struct with named fields on the wire from one that is a single value there, such as a time.
func isRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct &&
		slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool { return wireWords(field) != "" })
}

func isRecords(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && (isRecord(t.Elem()) || t.Elem() == messageType)
}

func (s *session) showRecords(name string, records reflect.Value) {
	rows := make([][]string, 1+records.Len())
	for i := range records.Len() {
		for name, value := range wireValues(records.Index(i)) {
			if i == 0 {
				rows[0] = append(rows[0], strings.ToUpper(name))
			}
			text := cell(value)
			if text == "" && name == "name" {
				text = `""`
			}
			rows[i+1] = append(rows[i+1], text)
		}
	}
	s.listing(name, rows)
}

// wireValues yields the fields that a struct has on the wire, named in words.
func wireValues(record reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for _, field := range reflect.VisibleFields(record.Type()) {
			if name := wireWords(field); name != "" && !yield(name, record.FieldByIndex(field.Index)) {
				return
			}
		}
	}
}

func wireWords(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return display.Words(name)
}

func cell(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case *protocol.Time:
		return display.Ago(v)
	case protocol.Time:
		return display.Ago(&v)
	case []string:
		return strings.Join(v, ", ")
	case int:
		return display.Number(v)
	case bool:
		return map[bool]string{true: "yes"}[v]
	}
	value = reflect.Indirect(value)
	switch {
	case !value.IsValid() || value.Kind() == reflect.Map && value.Len() == 0:
		return ""
	case value.Kind() == reflect.String:
		return value.String()
	}
	return compactJSON(value.Interface())
}

func compactJSON(value any) string {
	encoded, err := protocol.JSON.Marshal(value)
	if err != nil {
		return fmt.Sprint(value) // NaN and the infinities
	}
	return string(encoded)
}
