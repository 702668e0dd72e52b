package config

import (
	"encoding"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxValues bounds the work on a small file whose aliases repeat one another.
	maxValues = 1_000_000
	// maxProblems is how many mistakes one error lists.
	maxProblems = 20
)

var (
	plainText = regexp.MustCompile(`^[\pL\pN_. -]+$`)
	// anchorName is the one part of the file that the YAML parser's errors quote.
	anchorName = regexp.MustCompile(`anchor '.*' `)
)

// isPlainKey reports whether an error may show a key. Any other may be a URL in the wrong place.
func isPlainKey(key string) bool { return len(key) <= 64 && plainText.MatchString(key) }

// decoder fills a Config from YAML. The library's own decoder quotes values in its errors,
// and gives no line for an error from a type's own checks.
type decoder struct {
	file     string
	values   int
	problems []error
}

func parse(file, content string) (*Config, error) {
	var document yaml.Node
	documents := yaml.NewDecoder(strings.NewReader(content))
	err := documents.Decode(&document)
	if errors.Is(err, io.EOF) {
		return &Config{}, nil
	}
	for err == nil {
		var further yaml.Node
		err = documents.Decode(&further)
		if err == nil && !isNull(further.Content[0]) {
			return nil, fmt.Errorf("%s: line %d: a second YAML document begins; the file must hold one", file, further.Line)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %s", file, anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor "))
	}
	config, d := &Config{}, &decoder{file: file}
	d.fill(reflect.ValueOf(config).Elem(), document.Content[0], place{line: 1})
	if len(d.problems) > 0 {
		return nil, errors.Join(d.problems[:min(len(d.problems), maxProblems)]...)
	}
	return config, nil
}

// place is where a value stands in the file.
type place struct {
	line   int
	keys   string // such as brokers.staging
	isPath bool   // the value names a file
}

func (p place) below(key *yaml.Node) place {
	name := key.Value
	if !isPlainKey(name) {
		name = "…"
	}
	return place{line: key.Line, keys: strings.TrimPrefix(p.keys+"."+name, ".")}
}

func (d *decoder) report(at place, format string, args ...any) {
	where := strings.TrimSuffix(fmt.Sprintf("%s: line %d: %s", d.file, at.line, at.keys), ": ")
	d.problems = append(d.problems, fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...)))
}

// spent counts one more value, and reports whether decoding should stop.
func (d *decoder) spent(at place) bool {
	d.values++
	if d.values == maxValues {
		d.report(at, "the aliases make more than %d values", maxValues)
	}
	return d.values >= maxValues || len(d.problems) >= maxProblems
}

func (d *decoder) fill(target reflect.Value, node *yaml.Node, at place) {
	if d.spent(at) {
		return
	}
	node = resolve(node)
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	problemsBefore := len(d.problems)
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := target.Kind(); {
	case isText:
		d.fillScalar(target, node, at)
	case kind == reflect.Struct:
		d.fillStruct(target, node, at)
	case kind == reflect.Map:
		d.fillMap(target, node, at)
	case kind == reflect.Slice:
		d.fillSlice(target, node, at)
	default:
		d.fillScalar(target, node, at)
	}
	checker, hasCheck := target.Addr().Interface().(interface{ Check() error })
	if hasCheck && len(d.problems) == problemsBefore {
		if err := checker.Check(); err != nil {
			d.report(at, "%v", err)
		}
	}
}

func (d *decoder) fillStruct(target reflect.Value, node *yaml.Node, at place) {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field
		}
	}
	known := slices.Sorted(maps.Keys(fields))
	problemsBefore := len(d.problems)
	for _, entry := range d.entries(node, at) {
		field, isKnown := fields[entry.key.Value]
		below := at.below(entry.key)
		here := place{line: entry.key.Line, keys: at.keys}
		switch {
		case isKnown:
			delete(fields, entry.key.Value)
			below.isPath = field.Tag.Get("path") != ""
			d.fill(target.FieldByIndex(field.Index), entry.value, below)
		case node.Style&yaml.FlowStyle != 0 && isNull(entry.value):
			// Between braces a comma ends a value, so this "key" may be a piece of a password.
			d.report(here, "a key has no value; put quotes around a value that holds a comma")
		case isPlainKey(entry.key.Value):
			d.report(here, "unknown key %q; the keys here are %s", entry.key.Value, strings.Join(known, ", "))
		default:
			d.report(here, "unknown key; the keys here are %s", strings.Join(known, ", "))
		}
	}
	for _, name := range known {
		field, missing := fields[name]
		if missing && !strings.Contains(field.Tag.Get("json"), ",omit") && len(d.problems) == problemsBefore {
			d.report(at, "%s is missing", name)
		}
	}
}

func (d *decoder) fillMap(target reflect.Value, node *yaml.Node, at place) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, entry := range d.entries(node, at) {
		if !isPlainKey(entry.key.Value) {
			d.report(at.below(entry.key), "a name must be 1 to 64 letters, digits, spaces or any of _ . -")
			continue
		}
		value := reflect.New(target.Type().Elem()).Elem()
		d.fill(value, entry.value, at.below(entry.key))
		target.SetMapIndex(reflect.ValueOf(entry.key.Value), value)
	}
}

func (d *decoder) fillSlice(target reflect.Value, node *yaml.Node, at place) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		d.report(at, "must be a list, such as [a, b]")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		d.fill(target.Index(i), item, place{line: item.Line, keys: fmt.Sprintf("%s[%d]", at.keys, i), isPath: at.isPath})
	}
}

func (d *decoder) fillScalar(target reflect.Value, node *yaml.Node, at place) {
	text, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case isNull(node):
		d.report(at, "has no value")
	case node.Kind != yaml.ScalarNode:
		d.report(at, "must be a single value")
	case isText:
		if err := text.UnmarshalText([]byte(node.Value)); err != nil {
			d.report(at, "%v", err)
		}
	case target.Kind() == reflect.String:
		value := strings.TrimSpace(node.Value)
		if at.isPath && value != "" && !filepath.IsAbs(value) {
			value = filepath.Join(filepath.Dir(d.file), value)
		}
		target.SetString(value)
	// The library would cut the fraction off a number.
	case target.CanInt() && node.ShortTag() != "!!int":
		d.report(at, "must be a whole number")
	case node.Decode(target.Addr().Interface()) == nil:
	case target.Kind() == reflect.Bool:
		d.report(at, "must be true or false")
	default:
		d.report(at, "must be a number")
	}
}

type entry struct{ key, value *yaml.Node }

// entries are a mapping's own, followed by those that it takes from others with the merge key <<.
func (d *decoder) entries(node *yaml.Node, at place) []entry {
	var all []entry
	taken, visited := map[string]bool{}, map[*yaml.Node]bool{}
	for pending := []*yaml.Node{node}; len(pending) > 0; pending = pending[1:] {
		mapping := resolve(pending[0])
		if visited[mapping] || isNull(mapping) {
			continue
		}
		visited[mapping] = true
		if mapping.Kind != yaml.MappingNode {
			d.report(at, "must be keys with values, such as {key: value}")
			return nil
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, value := resolve(pair[0]), resolve(pair[1])
			switch {
			case d.spent(at):
				return nil
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				pending = append(pending, value.Content...)
			case key.ShortTag() == "!!merge":
				pending = append(pending, value)
			case lines[key.Value] != 0:
				d.report(at.below(key), "is given already on line %d", lines[key.Value])
			case !taken[key.Value]:
				all = append(all, entry{key, value})
			}
			lines[key.Value], taken[key.Value] = key.Line, true
		}
	}
	return all
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
