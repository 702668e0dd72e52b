package main

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/warrener/warrener/protocol"
)

// shape is an object on the wire. A shared one has a section of its own; any other stands under its method.
type shape struct {
	Title    string
	Shared   bool
	Includes []string // links to the shapes whose fields it has too
	Fields   []field
	goType   reflect.Type
}

type field struct{ Name, Type, Help string }

// catalogue collects the shapes that the methods use.
type catalogue struct {
	shapes []*shape
	err    error
}

// wordStart leaves an abbreviation such as AMQP10 whole.
var wordStart = regexp.MustCompile(`\B[A-Z][a-z]`)

// use returns the shape of a struct, and nil for a body that passes through.
func (c *catalogue) use(goType reflect.Type) *shape {
	if i := slices.IndexFunc(c.shapes, func(s *shape) bool { return s.goType == goType }); i >= 0 {
		c.shapes[i].Shared = true
		return c.shapes[i]
	}
	schema, err := protocol.Schema(goType)
	c.err = cmp.Or(c.err, err)
	if err != nil || goType.Kind() != reflect.Struct {
		return nil
	}
	title := wordStart.ReplaceAllStringFunc(goType.Name(), func(initial string) string { return " " + strings.ToLower(initial) })
	s := &shape{Title: title, goType: goType}
	c.shapes = append(c.shapes, s)
	for member := range goType.Fields() {
		if member.Anonymous {
			s.Includes = append(s.Includes, c.link(member.Type))
		}
	}
	for _, name := range schema.PropertyOrder {
		if member := memberOf(goType, name); len(member.Index) <= 1 {
			property := schema.Properties[name]
			s.Fields = append(s.Fields, field{name, c.typeOf(property, member.Type), property.Description})
		}
	}
	return s
}

// memberOf finds a property's Go field. A Message encodes itself, so its fields have no tags and some properties no field.
func memberOf(goType reflect.Type, property string) reflect.StructField {
	for _, member := range reflect.VisibleFields(goType) {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); !member.Anonymous && cmp.Or(name, strings.ToLower(member.Name)) == property {
			return member
		}
	}
	return reflect.StructField{}
}

func (c *catalogue) link(goType reflect.Type) string {
	s := c.use(goType)
	if s == nil {
		return ""
	}
	s.Shared = true
	return fmt.Sprintf("[%s](%s)", strings.ToLower(s.Title), anchor(s.Title))
}

func (c *catalogue) typeOf(schema *jsonschema.Schema, goType reflect.Type) string {
	for goType != nil && (goType.Kind() == reflect.Pointer || goType.Kind() == reflect.Slice) {
		goType = goType.Elem()
	}
	switch {
	case schema.Items != nil:
		return "list of " + c.typeOf(schema.Items, goType)
	case schema.Properties != nil:
		return c.link(goType)
	case schema.Format == "date-time":
		return "time"
	case goType == reflect.TypeFor[protocol.Duration]():
		return "duration"
	}
	return cmp.Or(schema.Type, strings.Join(slices.DeleteFunc(slices.Clone(schema.Types), func(name string) bool { return name == "null" }), " or "), "any")
}

func (c *catalogue) shared() []*shape {
	shared := slices.DeleteFunc(slices.Clone(c.shapes), func(s *shape) bool { return !s.Shared })
	slices.SortFunc(shared, func(a, b *shape) int { return strings.Compare(a.Title, b.Title) })
	return shared
}
