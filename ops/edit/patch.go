package edit

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// patch is a JSON merge patch (RFC 7386), ready to be applied to many documents.
//
// It splices text. The libraries for merge patches decode and encode the whole document,
// which changes its spacing and its escapes, and so spoils a comparison of before and after.
type patch []change

type change struct {
	name, quotedName string
	value            string // JSON; empty removes the member, unless nested is set
	nested           patch  // not nil if the value is an object
}

// parsePatch takes valid JSON, and returns nil for anything but an object.
func parsePatch(text string) patch {
	if !isObject(text) {
		return nil
	}
	changes := patch{}
	for name, value := range gjson.Parse(text).All() {
		next := change{name: name.Str, quotedName: name.Raw, nested: parsePatch(value.Raw)}
		if next.nested == nil && value.Type != gjson.Null {
			next.value = value.Raw
		}
		changes = append(changes, next)
	}
	return changes
}

const space = " \t\r\n"

func isObject(text string) bool { return strings.HasPrefix(strings.TrimLeft(text, space), "{") }

// member is a part of an object's text. Joined with commas, members give that text back.
type member struct {
	name                             string
	indent, quotedName, colon, value string
	trail                            string // space before a comma
}

// split takes a valid JSON object apart. opening ends with its brace, and closing has the other one.
func split(text string) (opening string, members []member, closing string) {
	at := strings.IndexByte(text, '{') + 1
	opening = text[:at]
	take := func(cutset string) string {
		start := at
		at = len(text) - len(strings.TrimLeft(text[at:], cutset))
		return text[start:at]
	}
	for name, value := range gjson.Parse(text).All() {
		if len(members) > 0 {
			members[len(members)-1].trail = take(space)
			at += len(",")
		}
		m := member{name: name.Str, indent: take(space), quotedName: name.Raw, value: value.Raw}
		at += len(name.Raw)
		m.colon = take(space + ":")
		at += len(value.Raw)
		members = append(members, m)
	}
	return opening, members, text[at:]
}

// apply returns the patched document. One that is not an object counts as an empty one.
func (p patch) apply(text string) string {
	if !isObject(text) {
		text = "{}"
	}
	opening, members, closing := split(text)
	// A new member is laid out like the last one.
	model, firstIndent := member{colon: ":"}, ""
	if len(members) > 0 {
		model, firstIndent = members[len(members)-1], members[0].indent
	}
	// Of members with one name most parsers take the last and some the first, so all are changed.
	byName := make(map[string][]int, len(members))
	for i, m := range members {
		byName[m.name] = append(byName[m.name], i)
	}
	for _, c := range p {
		for _, i := range byName[c.name] {
			members[i].value = c.valueFor(members[i].value)
		}
		if byName[c.name] == nil {
			members = append(members, member{indent: model.indent, quotedName: c.quotedName, colon: model.colon, value: c.valueFor("")})
		}
	}

	var out strings.Builder
	out.Grow(len(text))
	out.WriteString(opening)
	for i, m := range slices.DeleteFunc(members, func(m member) bool { return m.value == "" }) {
		separator := ","
		if i == 0 {
			separator, m.indent = "", firstIndent
		}
		for _, part := range [...]string{separator, m.indent, m.quotedName, m.colon, m.value, m.trail} {
			out.WriteString(part)
		}
	}
	out.WriteString(closing)
	return out.String()
}

// valueFor is the JSON that takes the place of old. It is empty if the member goes.
func (c change) valueFor(old string) string {
	if c.nested != nil {
		return c.nested.apply(old)
	}
	return c.value
}
