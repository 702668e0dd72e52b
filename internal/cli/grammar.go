package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/protocol"
)

// verb is one thing that the command line can be told to do.
type verb struct {
	words   string // one or two
	summary string
	group   string
	example string
	// moreHelp, if set, gives the text below the summary.
	moreHelp func() string
	// agentOnly is true of a verb that is about the agent, and so is never done without one.
	agentOnly bool
	// flags are pointers to the structs that kong fills, the arguments first.
	flags      kong.Plugins
	parameters *parameters
	run        func(*session) error
}

// spelling replaces the backquoted names in an error: a method's with its verb, and a parameter's with this verb's flag.
func (v *verb) spelling() *strings.Replacer {
	var pairs []string
	for _, spec := range protocol.Methods() {
		if spec.Target != protocol.TargetPath {
			pairs = append(pairs, "`"+spec.Name+"`", "`warrener "+spec.Verb+"`")
		}
	}
	for _, flag := range cmp.Or(v.parameters, &parameters{}).flags {
		for _, value := range []string{"", ": true", ": false"} {
			pairs = append(pairs, "`"+flag.wire()+value+"`", "--"+flag.name)
		}
	}
	return strings.NewReplacer(pairs...)
}

// node is a verb as kong sees it.
type node struct {
	kong.Plugins
	verb *verb
}

// Help is the text below a verb's summary.
func (n *node) Help() string {
	if n.verb.moreHelp != nil {
		return n.verb.moreHelp()
	}
	if n.verb.example == "" {
		return ""
	}
	return "Example:\n\n  " + n.verb.example
}

const description = "Look into RabbitMQ's queues and work their dead letters, without losing one.\n\n" +
	"WARRENER_AMQP_URL names the broker and your login. The verbs work with nothing else; where an agent (warrener serve) is set up, it does the work."

// newParser builds the grammar. If first names a verb, the others are left out.
func (s *session) newParser(first string, options ...kong.Option) (*kong.Kong, error) {
	byFirstWord := map[string][]*verb{}
	var order []string
	for _, v := range s.verbs(first) {
		word, _, _ := strings.Cut(v.words, " ")
		if byFirstWord[word] == nil {
			order = append(order, word)
		}
		byFirstWord[word] = append(byFirstWord[word], v)
	}
	for _, word := range order {
		family := byFirstWord[word]
		if head := family[0]; head.words == word {
			options = append(options, kong.DynamicCommand(word, head.summary, head.group, &node{head.flags, head}))
		} else {
			options = append(options, kong.DynamicCommand(word, "", head.group, parentOf(family)))
		}
	}
	return kong.New(&s.globals, append(options,
		kong.Name("warrener"), kong.Description(description), kong.Writers(s, s.Stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 120}))...)
}

// parentOf makes the struct whose fields are the verbs that share a first word.
func parentOf(family []*verb) any {
	fields := make([]reflect.StructField, len(family))
	for i, v := range family {
		_, word, _ := strings.Cut(v.words, " ")
		tag := fmt.Sprintf(`cmd:"" name:%q help:%q`, word, v.summary)
		if word == "list" || word == "status" {
			tag += ` default:"withargs"` // so that a plain `warrener jobs` lists them
		}
		fields[i] = structField(i, reflect.TypeFor[node](), tag)
	}
	parent := reflect.New(reflect.StructOf(fields))
	for i, v := range family {
		parent.Elem().Field(i).Set(reflect.ValueOf(node{v.flags, v}))
	}
	return parent.Interface()
}

func structField(index int, of reflect.Type, tag string) reflect.StructField {
	return reflect.StructField{Name: fmt.Sprint("Field", index), Type: of, Tag: reflect.StructTag(tag)}
}

// parse sets s.verb, unless the arguments only asked for help.
func (s *session) parse(args []string) error {
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(slices.Clone(args[1:]), "--help")
	case args[0] == "--version":
		args = append([]string{"version"}, args[1:]...)
	case args[0] == completeVerb:
		return s.complete(args[1:])
	}
	helped := false
	parser, err := s.newParser(args[0], kong.Exit(func(int) { helped = true }))
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		err = fmt.Errorf("argument %d is not UTF-8", i+1) // kong would replace the bytes
	}
	switch {
	case helped:
		return nil
	case err != nil:
		s.JSON = slices.Contains(args, "--json")
		return explainUsage(parser.Model.Node, err)
	case s.Timeout < 0:
		return usageError("--timeout must not be negative")
	}
	s.verb = parsed.Selected().Target.Interface().(node).verb
	return nil
}

// explainUsage adds the way on to an error of the parser, whose grammar has a single verb or family if the first word named one.
func explainUsage(grammar *kong.Node, err error) error {
	if len(grammar.Children) > 1 {
		return usageError("%s", strings.Replace(err.Error(), "unexpected argument", "there is no command", 1)).WithHint("see `warrener --help`")
	}
	named := grammar.Children[0]
	hint := fmt.Sprintf("see `warrener %s --help`", named.Name)
	if single, ok := named.Target.Interface().(node); ok && single.verb.example != "" {
		hint += ", which has this example:\n" + single.verb.example
	}
	return usageError("%v", err).WithHint("%s", hint)
}
