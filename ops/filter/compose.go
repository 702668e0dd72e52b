package filter

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// This file writes filters for people who point at what they mean.

// All is the filter for the messages that meet every condition. Each is checked on its own, so that an error has its position there.
func All(conditions ...string) (string, error) {
	var terms []string
	for _, condition := range conditions {
		if protocol.TrimSearch(condition) == "" {
			continue
		}
		parsed, err := checkWhere(condition)
		if err != nil {
			return "", err
		}
		terms = append(terms, parsed.embed(operators.Precedence(operators.LogicalOr)))
	}
	return strings.Join(terms, " && "), nil
}

// Period is the filter for the messages whose FailedAt is from one time up to, but not including, another.
func Period(from, to time.Time) string {
	const at = "(has(origin.time) ? origin.time : properties.timestamp)"
	where := "(has(origin.time) || has(properties.timestamp))"
	// A bound outside the years that CEL can spell leaves no message out.
	if bound := literal(toValue(from)); bound != "" {
		where += " && " + at + " >= " + bound
	}
	if bound := literal(toValue(to)); bound != "" {
		where += " && " + at + " < " + bound
	}
	return where
}

var startsAsFilter = lazyPattern(`(?i)^[\s!(]*(?:(?:has|search|pattern|orNull|size)\(|["'][^"']*["'] in |(\w+)\s*(?:\.\w|\[|[=!<>]=?))`)

// IsFilter tells a filter, even a mistyped one, from plain text to search for.
func IsFilter(text string) bool {
	text = protocol.TrimSearch(text)
	if _, isPlain := plainText(text); isPlain || !strings.ContainsAny(text, ".[(=<>") && !strings.Contains(text, " in ") {
		return false
	}
	if parsed, err := checkCondition(text); err == nil {
		// A name alone, such as body.txt, compiles, and is as likely to be a file's name.
		return parsed.root().AsCall().FunctionName() != "" || strings.Contains(text, "(")
	}
	start := startsAsFilter().FindStringSubmatch(text)
	if start == nil {
		return false
	}
	_, isVariable := variables[strings.ToLower(start[1])]
	return start[1] == "" || isVariable && strings.ContainsAny(text, "[(=<>") || strings.Contains(text, "==") && mendAll(text) != ""
}

// Field is one plain value in a message.
type Field struct {
	// Section is origin, message, properties, amqp10, headers or body.
	Section string
	// Label is the path within the section, and Text the value, cut to 256 bytes.
	Label, Text string
	// Whole is the uncut value, if that is a string.
	Whole string
	// Expr groups by the field, and Where selects the messages that have the same value in it.
	Expr, Where string
}

// maxFields bounds the fields of one section.
const maxFields = 500

// Fields lists the values of a message that a filter can reach.
func Fields(m *message.Message, bodies *body.Decoder) []Field {
	in := newScope(bodies)
	in.enter(m)
	var fields []Field
	for _, name := range [...]string{"origin", "exchange", "routing_key", "properties", "amqp10", "headers", "body"} {
		lister := fieldLister{section: name, mayBeAbsent: name == "headers" || name == "body"}
		value, label := toValue(variables[name].read(in)), ""
		if name == "exchange" || name == "routing_key" {
			lister.section, label = "message", name
		}
		if value != types.NullValue {
			lister.add(name, label, value)
		}
		fields = append(fields, lister.fields...)
	}
	return fields
}

type fieldLister struct {
	section     string
	mayBeAbsent bool
	fields      []Field
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// reservedWords cannot follow a dot.
var reservedWords = []string{"in", "true", "false", "null"}

func (l *fieldLister) add(expr, label string, value ref.Val) {
	if len(l.fields) == maxFields || len(expr) > maxLiteralBytes {
		return
	}
	switch v := value.(type) {
	case *types.Err:
	case traits.Mapper:
		var names []string
		for members := v.Iterator(); members.HasNext() == types.True; {
			name, _ := members.Next().(types.String)
			names = append(names, string(name))
		}
		slices.Sort(names)
		for _, name := range names {
			step := "[" + literal(types.String(name)) + "]"
			if plainName.MatchString(name) && !slices.Contains(reservedWords, name) {
				step = "." + name
			}
			if step != "[]" {
				l.add(expr+step, strings.TrimPrefix(label+"."+name, "."), v.Get(types.String(name)))
			}
		}
	case traits.Lister:
		for i, items := 0, v.Iterator(); items.HasNext() == types.True && len(l.fields) < maxFields; i++ {
			l.add(fmt.Sprintf("%s[%d]", expr, i), fmt.Sprintf("%s[%d]", label, i), items.Next())
		}
	default:
		_, isTime := value.(types.Timestamp)
		k, c := newKey(value), column{bare: expr, operand: expr, needsOrNull: l.mayBeAbsent || isTime}
		whole, _ := value.(types.String)
		l.fields = append(l.fields, Field{
			Section: l.section, Label: label, Text: *cmp.Or(k.text, new("null")), Whole: string(whole), Expr: expr, Where: c.selects(k),
		})
	}
}
