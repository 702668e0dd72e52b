package filter

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// These limits keep compiling quick.
const (
	// The type check's time grows with the cube of a type's depth.
	maxValueDepth = 16
	// Seven bytes, a{1000}, are a thousand instructions.
	maxRegexBytes        = 4096
	maxRegexInstructions = 20_000
)

// refuseUnbounded refuses, before the type check, what would stall that or get past the meters.
func (e *expression) refuseUnbounded() (err error) {
	refuse := func(node ast.Expr, format string, args ...any) {
		if err == nil {
			err = e.mistakeAt(node, format, args...)
		}
	}
	depths, instructions := valueDepths{}, 0
	walk(e.root(), func(node ast.Expr) {
		if depths.measure(node) > maxValueDepth {
			refuse(node, "this could build values nested deeper than %d levels", maxValueDepth)
		}
		switch node.Kind() {
		case ast.StructKind:
			refuse(node, "a filter cannot build an object")
		case ast.MapKind: // each x.map(k, {k: k}) would double a type's size
			for _, entry := range node.AsMap().Entries() {
				if key := entry.AsMapEntry().Key(); key.Kind() != ast.LiteralKind {
					refuse(key, "a map's key must be a literal")
				}
			}
		case ast.CallKind:
			switch name, operand := node.AsCall().FunctionName(), multiplier(node.AsCall()); {
			case operand == nil || err != nil:
			case operand.Kind() != ast.LiteralKind:
				refuse(operand, "this argument of %s must be a literal", name)
			case name == overloads.Matches && len(literalText(operand)) > maxRegexBytes:
				refuse(operand, "the regular expression is longer than %d bytes", maxRegexBytes)
			case name == overloads.Matches:
				instructions += regexInstructions(operand)
				if instructions > maxRegexInstructions {
					refuse(operand, "the regular expressions compile to more than %d instructions", maxRegexInstructions)
				}
			}
		}
	})
	return err
}

func regexInstructions(literal ast.Expr) int {
	instructions, _ := types.RegexProgramSize(literalText(literal)) // the type check reports a bad one
	return instructions
}

// valueDepths holds, by node, the most levels that it can add to a value.
type valueDepths map[int64]int

// measure expects the node's children to have been measured.
func (d valueDepths) measure(node ast.Expr) (depth int) {
	switch node.Kind() {
	case ast.SelectKind:
		depth = d.deepest(node.AsSelect().Operand())
	case ast.ListKind:
		depth = 1 + d.deepest(node.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			depth = max(depth, 1+d.deepest(entry.AsMapEntry().Value()))
		}
	case ast.CallKind:
		depth = d.deepest(operands(node.AsCall())...)
		if name := node.AsCall().FunctionName(); name == "of" || name == "ofNonZeroValue" || name == "type" {
			depth++
		}
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		depth = d.deepest(loop.IterRange(), loop.AccuInit()) + d.deepest(loop.LoopStep(), loop.Result())
	}
	d[node.ID()] = depth
	return depth
}

func (d valueDepths) deepest(nodes ...ast.Expr) (depth int) {
	for _, node := range nodes {
		depth = max(depth, d[node.ID()])
	}
	return depth
}
