// Package filter selects and groups messages with CEL expressions.
//
// An expression is checked before it sees a message, and the work that it may
// do on one is bounded. A message on which it fails does not match.
package filter

import (
	"errors"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/warrener/warrener/ops/message"
)

// errFailed stands in for CEL's own errors, which can quote the message.
var errFailed = errors.New("the filter failed on this message")

// Filter is a compiled where. It serves one goroutine.
type Filter struct {
	scope   *scope
	program cel.Program
}

// Compile checks a filter and fixes its now. A mistake is a bad_filter with its position.
func Compile(where string) (*Filter, error) {
	parsed, err := check("where", where)
	if err != nil {
		return nil, err
	}
	if result := parsed.ast.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, parsed.mistakeAt(parsed.root(), "the result is of type %s, not true or false", result).
			WithHint("compare it with something, as in %s", example)
	}
	scope := newScope()
	program, err := parsed.plan(&scope.budget)
	if err != nil {
		return nil, err
	}
	return &Filter{scope, program}, nil
}

// Match reports whether the filter selects m. With an error, it does not.
func (f *Filter) Match(m *message.Message) (bool, error) {
	f.scope.enter(m)
	defer f.scope.leave()
	result, _, _ := f.program.Eval(f.scope)
	matches, ok := result.(types.Bool)
	if !ok {
		return false, errFailed
	}
	return bool(matches), nil
}
