package filter

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// watchFunction marks a watcher's place in a tree, until CEL plans the tree and the watcher is installed.
const watchFunction = "@watch"

// planner rewrites a checked tree so that Go code sees some values on their way to an operation.
type planner struct {
	ast.ExprFactory
	tree     *ast.AST
	scope    *scope
	lastID   int64
	watchers map[int64]*watcher
}

// plan makes the program that runs in a scope. It uses up the expression's tree.
func (e *expression) plan(in *scope) (cel.Program, error) {
	in.needs.addExpression(e.root())
	tree := e.ast.NativeRep()
	p := planner{ExprFactory: ast.NewExprFactory(), tree: tree, scope: in, lastID: ast.MaxID(tree), watchers: map[int64]*watcher{}}
	comparisons := p.findComparisons(e.root())
	unnegated := map[int64]bool{}
	if e.isCondition {
		markPlain(e.root(), unnegated)
	}
	walk(e.root(), func(node ast.Expr) { p.allowNull(node, unnegated[node.ID()]) })
	walk(e.root(), func(node ast.Expr) {
		if node.Kind() == ast.CallKind {
			p.meterCall(node)
		} else if node.Kind() == ast.ComprehensionKind {
			p.meterLoop(node)
		}
	})
	for _, c := range comparisons {
		args := operands(c.call.AsCall())
		args[c.position] = p.watched(args[c.position], c.inspect)
		p.setOperands(c.call, args)
	}
	program, err := e.env.Program(e.ast, cel.CustomDecoratorV2(p.install), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, e.mistakeAt(e.root(), "%v", err)
	}
	return program, nil
}

// allowNull makes orNull(x) null also where the body cannot be read, in the comparisons that a summary's groups are selected by.
// One with null asks for such a message. One with another literal is then false, which is safe where nothing negates it.
func (p *planner) allowNull(node ast.Expr, unnegated bool) {
	if node.AsCall().FunctionName() != operators.Equals {
		return
	}
	left, right := node.AsCall().Args()[0], node.AsCall().Args()[1]
	if left.AsCall().FunctionName() == "fingerprint" {
		left = left.AsCall().Args()[0]
	}
	if left.AsCall().FunctionName() == "orNull" && (unnegated && isConstant(right) || right.AsLiteral() == types.NullValue) {
		left.SetKindCase(p.NewCall(left.ID(), orNullAlways, left.AsCall().Args()...))
		p.tree.SetReference(left.ID(), ast.NewFunctionReference(orNullAlways))
	}
}

// isConstant is true of a literal, and of a call such as timestamp("...") that has nothing but one.
func isConstant(node ast.Expr) bool {
	args := operands(node.AsCall())
	return node.Kind() == ast.LiteralKind || len(args) == 1 && args[0].Kind() == ast.LiteralKind
}

func (p *planner) setOperands(node ast.Expr, args []ast.Expr) {
	if call := node.AsCall(); call.IsMemberFunction() {
		node.SetKindCase(p.NewMemberCall(node.ID(), call.FunctionName(), args[0], args[1:]...))
	} else {
		node.SetKindCase(p.NewCall(node.ID(), call.FunctionName(), args...))
	}
}

// watched returns a node whose value is what see makes of this node's value.
func (p *planner) watched(node ast.Expr, see func(ref.Val) ref.Val) ast.Expr {
	p.lastID++
	p.watchers[p.lastID] = &watcher{see: see}
	return p.NewCall(p.lastID, watchFunction, node)
}

func (p *planner) install(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() == watchFunction {
		watcher := p.watchers[call.ID()]
		watcher.InterpretableV2 = call.Args()[0]
		return watcher, nil
	}
	return step, nil
}

type watcher struct {
	interpreter.InterpretableV2
	see func(ref.Val) ref.Val
}

func (w *watcher) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return w.see(w.InterpretableV2.Exec(frame))
}

func (w *watcher) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, w.Exec)
}
