package filter

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// CEL's own cost limit charges for a call after it has run, and one call can
// fill the memory. So a meter sits on each argument that can be large, and on
// each loop, and charges before the work is done.

// multipliers are the functions whose work is the size of their first operand
// times that of another, given by its position. That one must be a literal.
var multipliers = map[string]int{overloads.Matches: 1, "indexOf": 1, "lastIndexOf": 1, "join": 1, "replace": 2}

func walk(root ast.Expr, visit func(ast.Expr)) { ast.PostOrderVisit(root, ast.NewExprVisitor(visit)) }

func operands(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return slices.Clone(call.Args())
}

func multiplier(call ast.CallExpr) ast.Expr {
	if position, ok := multipliers[call.FunctionName()]; ok && position < len(operands(call)) {
		return operands(call)[position]
	}
	return nil
}

// metered puts a meter on a value.
func (p *planner) metered(node ast.Expr, spend tariff, times int64) ast.Expr {
	return p.watched(node, func(value ref.Val) ref.Val {
		spend(&p.scope.budget, value, times)
		p.scope.budget.enforce()
		return value
	})
}

func (p *planner) meterCall(node ast.Expr) {
	call := node.AsCall()
	name, args := call.FunctionName(), operands(call)
	for i, arg := range args {
		switch {
		case i == 0 && growth(call) > 1:
			args[i] = p.metered(arg, (*budget).spendWhole, growth(call))
		case p.isSmall(arg), passesOn(name, i):
		case name == overloads.Size:
			args[i] = p.metered(arg, (*budget).spendLength, 1)
		case name == operators.In && i == 1:
			args[i] = p.metered(arg, (*budget).spendSearch, 1)
		default:
			args[i] = p.metered(arg, (*budget).spendWhole, 1)
		}
	}
	p.setOperands(node, args)
}

// meterLoop charges for every turn at the start. A turn costs its operations and their literals.
func (p *planner) meterLoop(node ast.Expr) {
	loop, turn := node.AsComprehension(), int64(0)
	walk(loop.LoopStep(), func(part ast.Expr) { turn += stepWork + int64(len(literalText(part))) })
	node.SetKindCase(p.NewComprehension(node.ID(), p.metered(loop.IterRange(), (*budget).spendLoop, turn),
		loop.IterVar(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
}

// growth is the most work that a call does for each byte of its first operand.
func growth(call ast.CallExpr) int64 {
	switch operand := multiplier(call); {
	case call.FunctionName() == "split":
		return stepWork
	case operand == nil:
		return 1
	case call.FunctionName() == overloads.Matches:
		return 1 + int64(regexInstructions(operand))/2
	default:
		return 1 + int64(len(literalText(operand)))
	}
}

func literalText(node ast.Expr) string {
	switch literal := node.AsLiteral().(type) {
	case types.String:
		return string(literal)
	case types.Bytes:
		return string(literal)
	}
	return ""
}

// isSmall reports whether the expression's own length bounds the work on a value.
func (p *planner) isSmall(node ast.Expr) bool {
	switch p.tree.GetType(node.ID()).Kind() {
	case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind, types.TimestampKind, types.DurationKind:
		return true
	}
	if node.Kind() == ast.ListKind {
		return !slices.ContainsFunc(node.AsList().Elements(), func(item ast.Expr) bool { return !p.isSmall(item) })
	}
	// A macro's result, whose name starts with @, was charged for as it grew.
	return node.Kind() == ast.LiteralKind || strings.HasPrefix(node.AsIdent(), "@")
}

// passesOn reports whether a function does not read the operand at this position.
func passesOn(function string, position int) bool {
	switch function {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return position == 0
	case operators.Conditional, "orNull", orNullAlways, "or", "orValue", "hasValue", "value", overloads.TypeConvertDyn:
		return true
	}
	return false
}
