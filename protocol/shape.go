package protocol

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"
)

// checkShape compares a loosely decoded value with the type it is meant for, so
// that both encodings are equally strict and an error can name the parameter.
func checkShape(path string, value any, want reflect.Type) error {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if want == reflect.TypeFor[Message]() {
		want = reflect.TypeFor[wireMessage[string]]()
	}
	if parser, ok := reflect.New(want).Interface().(encoding.TextUnmarshaler); ok {
		return checkText(path, value, parser)
	}
	switch want.Kind() {
	case reflect.Struct:
		return checkObject(path, value, want)
	case reflect.Map:
		if _, ok := value.(map[string]any); !ok {
			return mustBe(path, "an object")
		}
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return mustBe(path, "a list")
		}
		for i, item := range items {
			if err := checkShape(fmt.Sprintf("%s[%d]", path, i), item, want.Elem()); err != nil {
				return err
			}
		}
	case reflect.String:
		if _, ok := asText(value); !ok {
			return mustBe(path, "a string")
		}
	case reflect.Bool:
		if _, ok := value.(bool); !ok {
			return mustBe(path, "true or false")
		}
	case reflect.Float64:
		if number, ok := asFloat(value); !ok || math.IsNaN(number) || math.IsInf(number, 0) || number < 0 {
			return mustBe(path, "a number that is not negative")
		}
	case reflect.Uint8:
		if number, ok := asInt(value); !ok || number < 0 || number > math.MaxUint8 {
			return mustBe(path, "a whole number from 0 to 255")
		}
	default:
		if number, ok := asInt(value); !ok || number < 0 {
			return mustBe(path, "a whole number that is not negative")
		}
	}
	return nil
}

func checkText(path string, value any, parser encoding.TextUnmarshaler) error {
	text, isText := asText(value)
	if _, wantsTime := parser.(*Time); wantsTime {
		if _, isTime := value.(time.Time); !isTime && parser.UnmarshalText([]byte(text)) != nil {
			return mustBe(path, `an RFC 3339 time such as "2027-01-02T03:00:00Z"`)
		}
		return nil
	}
	if err := parser.UnmarshalText([]byte(text)); err != nil {
		return Errorf(CodeBadRequest, "%s is %v", path, err)
	} else if !isText {
		return mustBe(path, "a string")
	}
	return nil
}

func checkObject(path string, value any, want reflect.Type) error {
	object, ok := value.(map[string]any)
	if !ok {
		return mustBe(path, "an object")
	}
	if path != "" {
		path += "."
	}
	fields := wireFields(want)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field, known := fields[name]
		if !known {
			closest := nearest(name, slices.Sorted(maps.Keys(fields)))
			return Errorf(CodeBadRequest, "unknown parameter %.80q; the nearest is %q", path+name, path+closest).
				WithHint("did you mean %q?", closest)
		}
		if object[name] == nil {
			continue
		}
		if err := checkShape(path+name, object[name], field.Type); err != nil {
			return err
		}
		// Once decoded, "limit": 0 looks like no limit, which would select everything.
		if _, set := field.Tag.Lookup("nonzero"); set && isZero(object[name]) {
			return Errorf(CodeBadRequest, "%s must not be empty or zero", path+name).WithHint("give it a value, or leave it out")
		}
	}
	return nil
}

var fieldsByType sync.Map

// wireFields returns a struct's fields by their names on the wire.
func wireFields(structType reflect.Type) map[string]reflect.StructField {
	if cached, ok := fieldsByType.Load(structType); ok {
		return cached.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field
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

func isZero(value any) bool {
	if text, ok := asText(value); ok {
		return strings.TrimSpace(text) == ""
	}
	if items, ok := value.([]any); ok {
		return len(items) == 0
	}
	number, ok := asFloat(value)
	return ok && number == 0
}

func asText(value any) (string, bool) {
	if raw, ok := value.([]byte); ok {
		return string(raw), true
	}
	text, ok := value.(string)
	return text, ok
}

func asInt(value any) (int64, bool) {
	if number, ok := value.(json.Number); ok {
		whole, err := number.Int64()
		return whole, err == nil
	}
	switch number := reflect.ValueOf(value); {
	case number.CanInt():
		return number.Int(), true
	case number.CanUint():
		return int64(number.Uint()), number.Uint() <= math.MaxInt64
	}
	return 0, false
}

func asFloat(value any) (float64, bool) {
	if number, ok := value.(json.Number); ok {
		float, err := number.Float64()
		return float, err == nil
	}
	if number := reflect.ValueOf(value); number.CanFloat() {
		return number.Float(), true
	}
	whole, ok := asInt(value)
	return float64(whole), ok
}

// nearest returns the name that takes the fewest edits to reach from typed.
func nearest(typed string, names []string) string {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	return slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(typed, a) - levenshtein.ComputeDistance(typed, b)
	})
}
