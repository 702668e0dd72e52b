package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/protocol"
)

// parameters are the flags of a request type. What is typed becomes JSON and
// goes through the agent's own decoder, so both refuse the same things.
type parameters struct {
	request reflect.Type
	flags   []*parameter
	values  reflect.Value // the struct that kong fills, with a field for each flag
}

type parameter struct {
	name  string   // without the dashes
	path  []string // of the value in the request's JSON
	field reflect.StructField
}

// given keeps every value of a flag, so that an empty or repeated one can be told from none.
type given []string

// Decode implements kong.MapperValue.
func (g *given) Decode(ctx *kong.DecodeContext) error {
	var value string
	err := ctx.Scan.PopValueInto("a", &value)
	*g = append(*g, value)
	return err
}

// one is the value of a flag that takes a single name, or "" if the flag is absent.
// It refuses an empty value, which is most likely an unset shell variable.
func (g given) one(flag, noun string) (string, error) {
	switch {
	case len(g) == 0:
		return "", nil
	case len(g) > 1 || strings.TrimSpace(g[0]) == "":
		return "", usageError("--%s takes one %s that is not empty", flag, noun)
	}
	return g[0], nil
}

// newParameters gives a flag to each field of request, but for those named in without.
func newParameters(request reflect.Type, without ...string) *parameters {
	p := &parameters{request: request}
	p.collect(request, nil, append(without, "progress"))
	fields := make([]reflect.StructField, len(p.flags))
	for i, flag := range p.flags {
		fields[i] = flag.structField(i, p.help(flag))
	}
	p.values = reflect.New(reflect.StructOf(fields))
	return p
}

func (p *parameters) collect(from reflect.Type, parent, without []string) {
	for _, field := range reflect.VisibleFields(from) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		path := append(slices.Clone(parent), name)
		if name == "" || slices.Contains(without, strings.Join(path, ".")) {
			continue
		}
		flag := &parameter{name: strings.ReplaceAll(strings.Join(path, "-"), "_", "-"), path: path, field: field}
		switch {
		case flag.kind() == reflect.Struct:
			p.collect(flag.valueType(), path, without)
			continue
		case flag.negated():
			flag.name = "no-" + flag.name
		case flag.repeats():
			flag.name = strings.TrimSuffix(flag.name, "s")
		}
		p.flags = append(p.flags, flag)
	}
}

// isGiven reports whether the user has typed the flag of that parameter.
func (p *parameters) isGiven(wire string) bool {
	i := slices.IndexFunc(p.flags, func(flag *parameter) bool { return flag.wire() == wire })
	return i >= 0 && !p.values.Elem().Field(i).IsZero()
}

func (f *parameter) wire() string { return strings.Join(f.path, ".") }

func (f *parameter) valueType() reflect.Type {
	if f.field.Type.Kind() == reflect.Pointer {
		return f.field.Type.Elem()
	}
	return f.field.Type
}

func (f *parameter) kind() reflect.Kind { return f.valueType().Kind() }

func (f *parameter) repeats() bool { return f.kind() == reflect.Slice || f.kind() == reflect.Map }

// negated is true of a switch that is on unless it is set.
func (f *parameter) negated() bool { return f.field.Type == reflect.TypeFor[*bool]() }

// Words for the help, where the protocol's own would puzzle at a prompt.
var (
	flagHelp = map[string]string{
		"wait":         "Print the job's id and leave it running.",
		"vhost":        "The virtual host. Without it, a name is looked for in the URL's vhost, and a listing covers all.",
		"force":        "Read the queue even if that has a cost for its messages. Without this, the refusal names the cost.",
		"rotate":       "Read to the end of a queue that is too deep to hold at once, by republishing the messages that stay to its back.",
		"canary.count": "Send this many first, and stop if any comes back.",
		"canary.wait":  "How long the canaries get to fail again, such as 30s.",
	}
	placeholders = map[string]string{"where": "CEL", "group_by": "CEL", "first": "CHECKSUM", "search": "TEXT", "patch": "JSON", "body": "TEXT", "canary.wait": "DURATION", "reason": "TEXT", "since": "TIME", "until": "TIME"}
)

// help describes a flag. Where the protocol's text names another parameter, such as to_queue, it names that flag.
func (p *parameters) help(of *parameter) string {
	help := cmp.Or(flagHelp[of.wire()], of.field.Tag.Get("help"))
	for _, flag := range p.flags {
		if wire := flag.wire(); strings.Contains(wire, "_") {
			help = strings.ReplaceAll(help, " "+wire, " --"+flag.name)
		}
	}
	return help
}

func (f *parameter) structField(index int, help string) reflect.StructField {
	if f.kind() == reflect.Bool {
		return structField(index, reflect.TypeFor[bool](), fmt.Sprintf(`name:%q help:%q`, f.name, help))
	}
	placeholder := strings.ToUpper(f.name[strings.LastIndex(f.name, "-")+1:])
	switch f.kind() {
	case reflect.Int, reflect.Float64:
		placeholder = "N"
	case reflect.Map:
		placeholder, help = "NAME=TEXT", help+" Repeat it for more; NAME:=JSON gives another type."
	case reflect.Slice:
		help += " Repeat it for more."
	}
	tag := fmt.Sprintf(`name:%q help:%q placeholder:%q sep:"none"`, f.name, help, cmp.Or(placeholders[f.wire()], placeholder))
	if plural := strings.ReplaceAll(f.wire(), "_", "-"); f.repeats() && plural != f.name {
		tag += fmt.Sprintf(` aliases:%q`, plural)
	}
	return structField(index, reflect.TypeFor[given](), tag)
}

// object is a request, or a part of one, on its way to JSON.
type object = map[string]any

// decode returns the request that the flags spell, with the fields of extra added.
func (p *parameters) decode(extra object) (any, error) {
	body := object{}
	maps.Copy(body, extra)
	for i, flag := range p.flags {
		typed := p.values.Elem().Field(i)
		if typed.IsZero() {
			continue
		}
		value, err := flag.value(typed)
		if err != nil {
			return nil, err
		}
		within := body
		for _, name := range flag.path[:len(flag.path)-1] {
			if within[name] == nil {
				within[name] = object{}
			}
			within = within[name].(object)
		}
		within[flag.path[len(flag.path)-1]] = value
	}
	encoded, err := protocol.JSON.Marshal(body)
	if err != nil {
		return nil, err
	}
	request := reflect.New(p.request)
	if err := protocol.JSON.Decode(encoded, request.Interface()); err != nil {
		return nil, p.localError(err)
	}
	if listing, ok := request.Interface().(*protocol.JobsRequest); ok {
		exact, err := listing.At(time.Now()) // The agent does not know the user's time zone.
		if err != nil {
			return nil, p.localError(err)
		}
		return exact, nil
	}
	return request.Elem().Interface(), nil
}

// localError puts the flag's name where an error of decoding starts with its parameter's.
func (p *parameters) localError(err error) error {
	known := *protocol.AsError(err)
	for _, flag := range p.flags {
		if rest, ok := strings.CutPrefix(known.Message, flag.wire()+" "); ok {
			known.Message = "--" + flag.name + " " + rest
			break
		}
	}
	return &known
}

func (f *parameter) value(typed reflect.Value) (any, error) {
	if f.kind() == reflect.Bool {
		return !f.negated(), nil
	}
	values := typed.Interface().(given)
	switch {
	case f.kind() == reflect.Map:
		return pairs(f.name, values)
	case f.wire() == "checksums":
		return splitChecksums(values), nil
	case f.kind() == reflect.Slice:
		return values, nil
	case len(values) > 1:
		return nil, usageError("--%s is given %d times; give it once", f.name, len(values))
	case f.wire() == "vhost" && values[0] == "":
		return nil, usageError("--vhost must not be empty").WithHint("give it a value, or leave it out")
	}
	if text := strings.TrimSpace(values[0]); f.kind() != reflect.String && json.Valid([]byte(text)) && text != "null" {
		return json.RawMessage(text), nil
	}
	return values[0], nil
}

// splitChecksums takes the output of another command as it is. It keeps an empty entry, which is then refused.
func splitChecksums(values []string) (checksums []string) {
	for entry := range strings.SplitSeq(strings.Join(values, ","), ",") {
		words := strings.Fields(entry)
		if len(words) == 0 {
			words = []string{""}
		}
		checksums = append(checksums, words...)
	}
	return checksums
}

// pairs reads NAME=TEXT and NAME:=JSON.
func pairs(flag string, values []string) (object, error) {
	all := object{}
	for _, pair := range values {
		name, text, ok := strings.Cut(pair, "=")
		name, typed := strings.CutSuffix(name, ":")
		name = strings.TrimSpace(name)
		switch {
		case !ok || name == "":
			return nil, usageError("--%s takes NAME=TEXT or NAME:=JSON, not %q", flag, pair)
		case all[name] != nil:
			return nil, usageError("--%s names %q twice", flag, name)
		case !typed:
			all[name] = text
		case json.Valid([]byte(text)):
			all[name] = json.RawMessage(text)
		default:
			return nil, usageError("--%s: %q after := is not JSON", flag, text).WithHint("for text, write %s=%s", name, text)
		}
	}
	return all, nil
}
