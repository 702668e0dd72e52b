package filter

import (
	"fmt"
	"regexp"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/parser"
)

// A comparison sets literals against a header or a part of the body, whose type only a message can show.
//
// A number never equals a string. So body.id == "4711" would find nothing without
// saying why, and body.id != "4711" would select the one message that it is meant to spare.
type comparison struct {
	scope    *scope
	call     ast.Expr
	position int    // of the operand that comes from the message
	operand  string // its source
	literal  ref.Val
	// twins holds each literal with its quotes added or taken off, as canonical spells that.
	twins map[string]bool
	// negatable is false where a result of false can only leave the message out.
	negatable bool
}

var (
	orderings    = []string{operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}
	equalities   = []string{operators.Equals, operators.NotEquals, operators.In}
	stringTests  = []string{"contains", "startsWith", "endsWith", "matches"}
	plainNumeral = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
)

func (p *planner) findComparisons(root ast.Expr) (found []*comparison) {
	plain := map[int64]bool{}
	markPlain(root, plain)
	walk(root, func(node ast.Expr) {
		name := node.AsCall().FunctionName()
		if !slices.Contains(orderings, name) && !slices.Contains(equalities, name) && !slices.Contains(stringTests, name) {
			return
		}
		args := operands(node.AsCall())
		for i, arg := range args {
			if p.tree.GetType(arg.ID()).Kind() != types.DynKind {
				continue
			}
			c := &comparison{scope: p.scope, call: node, position: i, negatable: !plain[node.ID()] || name == operators.NotEquals}
			c.readLiterals(args[1-i])
			if c.literal == nil && (i > 0 || !slices.Contains(stringTests, name)) {
				continue
			}
			c.operand, _ = parser.Unparse(arg, p.tree.SourceInfo())
			if c.operand == "" || len(c.operand) > maxKeyBytes {
				c.operand = "x"
			}
			found = append(found, c)
		}
	})
	return found
}

// markPlain marks the nodes that are joined to the root by nothing but && and ||.
func markPlain(node ast.Expr, plain map[int64]bool) {
	plain[node.ID()] = true
	if name := node.AsCall().FunctionName(); name == operators.LogicalAnd || name == operators.LogicalOr {
		for _, arg := range node.AsCall().Args() {
			markPlain(arg, plain)
		}
	}
}

func (c *comparison) readLiterals(node ast.Expr) {
	c.twins = map[string]bool{}
	for _, item := range append([]ast.Expr{node}, node.AsList().Elements()...) {
		if twin := twinOf(item.AsLiteral()); twin != nil {
			c.literal, c.twins[canonical(twin)] = item.AsLiteral(), true
		}
	}
}

// twinOf is 4711 for "4711" and the other way round, and likewise for true and false. It is nil for anything else.
func twinOf(literal ref.Val) ref.Val {
	switch v := literal.(type) {
	case types.Int, types.Uint, types.Double, types.Bool:
		return types.String(canonical(v))
	case types.String:
		if v == "true" || v == "false" {
			return types.Bool(v == "true")
		}
		if plainNumeral.MatchString(string(v)) && parseNumber(string(v)).Type() != types.StringType {
			return parseNumber(string(v))
		}
	}
	return nil
}

// kindOf names a value's type as a person would.
func kindOf(value ref.Val) string {
	switch value.Type() {
	case types.StringType:
		return "text"
	case types.IntType, types.UintType, types.DoubleType:
		return "a number"
	case types.BoolType:
		return "true or false"
	case types.MapType:
		return "an object"
	}
	return ""
}

// inspect sees the operand from each message. It makes a negatable comparison fail where only quotes keep its sides apart.
func (c *comparison) inspect(value ref.Val) ref.Val {
	kind := kindOf(value)
	if name := c.call.AsCall().FunctionName(); slices.Contains(stringTests, name) {
		c.inspectTested(name, kind)
		return value
	}
	isText := kind == "text"
	if kind == "" || kind == "an object" || isText == (c.literal.Type() == types.StringType) && !c.negatable {
		return value
	}
	if text, _ := value.(types.String); len(text) > maxKeyBytes {
		return value
	}
	if c.scope.advice == "" && kind == kindOf(twinOf(c.literal)) {
		c.scope.advise(c.advice(kind))
	}
	if c.negatable && c.twins[canonical(value)] {
		return types.WrapErr(errFailed)
	}
	return value
}

func (c *comparison) advice(kind string) string {
	found := fmt.Sprintf("%s is %s in at least one message", c.operand, kind)
	twin := canonical(twinOf(c.literal))
	switch {
	case kind != "text":
		return fmt.Sprintf("%s; write %s without quotes", found, twin)
	case slices.Contains(orderings, c.call.AsCall().FunctionName()):
		return fmt.Sprintf("%s; write double(%s) to compare it as a number", found, c.operand)
	}
	return fmt.Sprintf("%s; write %s with quotes", found, twin)
}

// inspectTested explains why a function such as contains is about to fail on a value that is not text.
func (c *comparison) inspectTested(function, kind string) {
	switch {
	case kind == "" || kind == "text" || c.scope.advice != "":
	case c.operand == "body":
		c.scope.advise("body is the decoded structure; write text." + function + "(...) to look in the body's text")
	case kind != "an object":
		c.scope.advise(fmt.Sprintf("%s is %s in at least one message; write string(%[1]s).%[3]s(...)", c.operand, kind, function))
	}
}
