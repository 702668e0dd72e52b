package filter

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/warrener/warrener/protocol"
)

// column is one expression of group_by.
type column struct {
	program       cel.Program
	bare, operand string // its source as an argument, and to the left of ==

	// shortcut, for a column of the default summary, gives the value without CEL, which would take most of the time.
	shortcut func(protocol.Origin) string

	// What the messages so far have shown decides how plain a group's where can be.
	needsOrNull, hasHugeDouble bool
}

var shortcuts = map[string]func(protocol.Origin) string{
	"origin.queue":          func(o protocol.Origin) string { return o.Queue },
	"origin.reason":         func(o protocol.Origin) string { return o.Reason },
	"pattern(origin.error)": func(o protocol.Origin) string { return pattern(o.Error) },
}

func newColumn(parameter, source string, in *scope) (*column, error) {
	parsed, err := check(parameter, source)
	if err != nil {
		return nil, withAdvice(err, source)
	}
	c := &column{bare: parsed.embed(0), operand: parsed.embed(operators.Precedence(operators.Equals)), shortcut: shortcuts[source]}
	c.program, err = parsed.plan(in)
	return c, err
}

// value is null where the expression fails, and nil where it runs out of budget.
func (c *column) value(in *scope) ref.Val {
	if c.shortcut != nil && in.message.Origin() != nil {
		return types.String(c.shortcut(*in.message.Origin()))
	}
	result, _, _ := c.program.Eval(in)
	switch result.(type) {
	case nil:
		return nil
	case *types.Err, *types.Optional:
		c.needsOrNull, result = true, orNull(result)
	}
	in.budget.spendWhole(result, 1)
	if in.budget.exhausted() {
		return nil
	}
	if _, isDouble := result.(types.Double); isDouble && isHuge(result) {
		c.hasHugeDouble = true
	}
	return result
}

// selects is the filter for the messages that have this key in the column.
func (c *column) selects(k key) string {
	bare, operand := c.bare, c.operand
	if c.needsOrNull || k.text == nil {
		bare = "orNull(" + bare + ")"
		operand = bare
	}
	if k.literal == "" || k.hugeInteger && c.hasHugeDouble {
		return "fingerprint(" + bare + ") == " + strconv.Quote(k.digest)
	}
	return operand + " == " + k.literal
}

// embed returns the source fit to stand inside a longer expression, as an
// operand of an operator with this precedence, or as an argument if that is 0.
func (e *expression) embed(precedence int) string {
	source := strings.TrimSpace(e.source)
	if strings.Contains(source, "//") { // spares most expressions a parse that fails, which is slow
		if _, issues := e.env.Parse(markUnsigned(source) + " ?"); issues.Err() == nil {
			source += "\n" // only a comment can have swallowed the question mark
		}
	}
	// The higher its number, the more loosely an operator binds.
	if precedence > 0 && operators.Precedence(e.root().AsCall().FunctionName()) >= precedence {
		return "(" + source + ")"
	}
	return source
}
