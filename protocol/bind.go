package protocol

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"
)

// Bind fills the struct that into points to from an untyped value, as Unmarshal
// gives one. It makes both encodings equally strict, and its errors name the parameter.
func Bind(value, into any) error { return bind(nil, value, reflect.ValueOf(into).Elem()) }

// path is where a value stands in a request. It is spelt out only for an error.
type path struct {
	parent *path
	name   string
	index  int // in a list; it counts if there is no name
}

func (p *path) String() string {
	switch {
	case p == nil:
		return ""
	case p.name == "":
		return p.parent.String() + "[" + strconv.Itoa(p.index) + "]"
	}
	return p.parent.member(p.name)
}

func (p *path) member(name string) string {
	if p == nil {
		return name
	}
	return p.String() + "." + name
}

func bind(at *path, value any, into reflect.Value) error {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	var ok bool
	var want string
	switch to := into.Addr().Interface().(type) {
	case *Message:
		var wire wireMessage[[]byte]
		if err := bind(at, value, reflect.ValueOf(&wire).Elem()); err != nil {
			return err
		}
		return wire.restore(to)
	case *Time:
		to.Time, ok = value.(time.Time)
		if !ok {
			text, _ := asText(value)
			ok = to.UnmarshalText([]byte(text)) == nil
		}
		want = `an RFC 3339 time such as "2027-01-02T03:00:00Z"`
	case *Duration:
		text, _ := asText(value)
		if err := to.UnmarshalText([]byte(text)); err != nil {
			return Errorf(CodeBadRequest, "%s is %v", at.String(), err)
		}
		return nil
	case *Headers:
		*to, ok = value.(map[string]any)
		want = "an object"
	case *Patch:
		*to, ok = asPatch(value)
		want = "an object"
	case *wireTypes:
		*to, ok = asTexts(value)
		want = "an object of strings"
	case *map[string]string:
		*to, ok = asTexts(value)
		want = "an object of strings"
	case *Binary:
		*to, ok = asBinary(value)
		want = "base64"
	case *[]byte:
		*to, ok = asBytes(value)
		want = "a string"
	case *bool:
		*to, ok = value.(bool)
		want = "true or false"
	case *float64:
		*to, ok = asFloat(value)
		ok = ok && *to >= 0 && !math.IsInf(*to, 0)
		want = "a number that is not negative"
	case *uint8:
		*to, ok = asSized[uint8](value)
		want = "a whole number from 0 to 255"
	case *int64:
		*to, ok = asInt(value)
		want = "a whole number"
	case *uint32:
		*to, ok = asSized[uint32](value)
		want = "a whole number from 0 to 4294967295"
	default:
		return bindKind(at, value, into)
	}
	if !ok {
		return mustBe(at.String(), want)
	}
	return nil
}

func bindKind(at *path, value any, into reflect.Value) error {
	switch into.Kind() {
	case reflect.Struct:
		return bindObject(at, value, into)
	case reflect.Slice:
		return bindList(at, value, into)
	case reflect.String:
		text, ok := asText(value)
		if !ok {
			return mustBe(at.String(), "a string")
		}
		into.SetString(text)
	case reflect.Int:
		number, ok := asInt(value)
		if !ok || number < 0 || into.OverflowInt(number) {
			return mustBe(at.String(), "a whole number that is not negative")
		}
		into.SetInt(number)
	default:
		return Errorf(CodeInternal, "%s has the type %s, which no parameter may have", at.String(), into.Type())
	}
	return nil
}

func bindList(at *path, value any, into reflect.Value) error {
	items, ok := value.([]any)
	if !ok {
		return mustBe(at.String(), "a list")
	}
	// A list of small wrong items must not cost the memory of as many messages.
	into.Set(reflect.MakeSlice(into.Type(), 0, min(len(items), MaxCommandMessages)))
	each := &path{parent: at}
	for i, item := range items {
		each.index = i
		into.Grow(1)
		into.SetLen(i + 1)
		if err := bind(each, item, into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func bindObject(at *path, value any, into reflect.Value) error {
	object, ok := value.(map[string]any)
	if !ok {
		return mustBe(at.String(), "an object")
	}
	fields, each := wireFields(into.Type()), &path{parent: at}
	names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(object))
	slices.Sort(names) // so that the same request always gets the same error
	for _, name := range names {
		field, known := fields[name]
		if !known {
			closest := nearest(name, slices.Sorted(maps.Keys(fields)))
			return Errorf(CodeBadRequest, "unknown parameter %.80q; the nearest is %q", at.member(name), at.member(closest)).
				WithHint("did you mean %q?", closest)
		}
		given := object[name]
		if given == nil {
			continue
		}
		each.name = name
		if err := bind(each, given, into.FieldByIndex(field.Index)); err != nil {
			return err
		}
		// Once decoded, "limit": 0 looks like no limit, which would select everything.
		if field.nonzero && isZero(given) {
			return Errorf(CodeBadRequest, "%s must not be empty or zero", each.String()).WithHint("give it a value, or leave it out")
		}
	}
	return nil
}

type wireField struct {
	reflect.StructField
	nonzero bool
}

var fieldsByType sync.Map

// wireFields returns a struct's fields by their names on the wire.
func wireFields(structType reflect.Type) map[string]*wireField {
	if cached, ok := fieldsByType.Load(structType); ok {
		return cached.(map[string]*wireField)
	}
	fields := map[string]*wireField{}
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			_, nonzero := field.Tag.Lookup("nonzero")
			fields[name] = &wireField{field, nonzero}
		}
	}
	fieldsByType.Store(structType, fields)
	return fields
}

func mustBe(path, what string) error {
	if path == "" {
		path = "the body"
	}
	return Errorf(CodeBadRequest, "%s must be %s", path, what)
}

// nearest returns the name that takes the fewest edits to reach from typed.
func nearest(typed string, names []string) string {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	return slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(typed, a) - levenshtein.ComputeDistance(typed, b)
	})
}
