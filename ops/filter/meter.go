package filter

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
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

// plan makes the program that draws on the budget. It uses up the expression's tree.
func (e *expression) plan(from *budget) (cel.Program, error) {
	tree := e.ast.NativeRep()
	m := metering{ExprFactory: ast.NewExprFactory(), tree: tree, budget: from, lastID: ast.MaxID(tree), meters: map[int64]*meter{}}
	walk(e.root(), func(node ast.Expr) {
		if node.Kind() == ast.CallKind {
			m.meterCall(node)
		} else if node.Kind() == ast.ComprehensionKind {
			m.meterLoop(node)
		}
	})
	program, err := e.env.Program(e.ast, cel.CustomDecoratorV2(m.install), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, e.mistakeAt(e.root(), "%v", err)
	}
	return program, nil
}

// metering marks the meters' places in a tree with calls, and installs them as CEL plans it.
type metering struct {
	ast.ExprFactory
	tree   *ast.AST
	budget *budget
	lastID int64
	meters map[int64]*meter
}

func (m *metering) mark(node ast.Expr, spend tariff, times int64) ast.Expr {
	m.lastID++
	m.meters[m.lastID] = &meter{budget: m.budget, spend: spend, times: times}
	return m.NewCall(m.lastID, "@meter", node)
}

func (m *metering) install(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() == "@meter" {
		meter := m.meters[call.ID()]
		meter.InterpretableV2 = call.Args()[0]
		return meter, nil
	}
	return step, nil
}

func (m *metering) meterCall(node ast.Expr) {
	call := node.AsCall()
	name, args := call.FunctionName(), operands(call)
	for i, arg := range args {
		switch {
		case i == 0 && growth(call) > 1:
			args[i] = m.mark(arg, (*budget).spendWhole, growth(call))
		case m.isSmall(arg), passesOn(name, i):
		case name == overloads.Size:
			args[i] = m.mark(arg, (*budget).spendLength, 1)
		case name == operators.In && i == 1:
			args[i] = m.mark(arg, (*budget).spendSearch, 1)
		default:
			args[i] = m.mark(arg, (*budget).spendWhole, 1)
		}
	}
	if call.IsMemberFunction() {
		node.SetKindCase(m.NewMemberCall(node.ID(), name, args[0], args[1:]...))
	} else {
		node.SetKindCase(m.NewCall(node.ID(), name, args...))
	}
}

// meterLoop charges for every turn at the start. A turn costs its operations and their literals.
func (m *metering) meterLoop(node ast.Expr) {
	loop, turn := node.AsComprehension(), int64(0)
	walk(loop.LoopStep(), func(part ast.Expr) { turn += stepWork + int64(len(literalText(part))) })
	node.SetKindCase(m.NewComprehension(node.ID(), m.mark(loop.IterRange(), (*budget).spendLoop, turn),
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
func (m *metering) isSmall(node ast.Expr) bool {
	switch m.tree.GetType(node.ID()).Kind() {
	case types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind, types.TimestampKind, types.DurationKind:
		return true
	}
	if node.Kind() == ast.ListKind {
		return !slices.ContainsFunc(node.AsList().Elements(), func(item ast.Expr) bool { return !m.isSmall(item) })
	}
	// A macro's result, whose name starts with @, was charged for as it grew.
	return node.Kind() == ast.LiteralKind || strings.HasPrefix(node.AsIdent(), "@")
}

// passesOn reports whether a function does not read the operand at this position.
func passesOn(function string, position int) bool {
	switch function {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return position == 0
	case operators.Conditional, "orNull", "or", "orValue", "hasValue", "value", overloads.TypeConvertDyn:
		return true
	}
	return false
}

// meter charges for a value on its way to the operation that uses it.
type meter struct {
	interpreter.InterpretableV2
	budget *budget
	spend  tariff
	times  int64
}

func (m *meter) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := m.InterpretableV2.Exec(frame)
	if m.spend(m.budget, value, m.times); m.budget.exhausted() {
		// This is how CEL ends an evaluation. An error value could be absorbed by || or orNull.
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: "too much work"})
	}
	return value
}

func (m *meter) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, m.Exec)
}
