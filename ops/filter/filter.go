// Package filter selects and groups messages with CEL expressions and plain text.
//
// An expression is checked before it sees a message, and the work that it may
// do on one is bounded. A message on which it fails does not match.
package filter

import (
	"context"
	"errors"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// errFailed stands in for CEL's own errors, which can quote the message.
var errFailed = errors.New("the filter failed on this message")

// Filter is a selection's where and search. It serves one goroutine.
type Filter struct {
	scope  *scope
	where  cel.Program // nil without a where
	search *search     // nil without a search

	matched, failed bool // on any message so far
}

// Compile checks a selection's where and fixes its now. A mistake is a
// bad_filter with its position, and with what to type instead where that is clear.
func Compile(selection protocol.Selection, bodies *body.Decoder) (*Filter, error) {
	f := &Filter{scope: newScope(bodies)}
	if selection.Search != "" {
		f.search = newSearch(selection.Search)
		f.scope.needs.addSearch(selection.Search)
	}
	if selection.Where == "" {
		return f, nil
	}
	parsed, err := checkWhere(selection.Where)
	if err != nil {
		return nil, err
	}
	f.where, err = parsed.plan(f.scope)
	return f, err
}

// Match reports whether the filter selects m. With an error, it does not.
// Once ctx has ended it does no more work, so that messages already drawn are soon put back.
func (f *Filter) Match(ctx context.Context, m *message.Message) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	f.scope.enter(m)
	defer f.scope.leave()
	matches, err := f.evaluate(m)
	f.matched, f.failed = f.matched || matches, f.failed || err != nil
	return matches, err
}

func (f *Filter) evaluate(m *message.Message) (bool, error) {
	if f.search != nil {
		found, err := f.search.finds(m, f.scope.bodies)
		// A binary body has been searched as it is stored, and no better way is known.
		if err != nil && !errors.Is(err, body.ErrBinary) {
			f.scope.adviseOf(err)
			return false, errFailed
		}
		if !found || f.where == nil {
			return found, nil
		}
	}
	if f.where == nil {
		return true, nil
	}
	result, _, _ := f.where.Eval(f.scope)
	switch result := result.(type) {
	case types.Bool:
		return bool(result), nil
	case nil:
		f.scope.advise("on at least one message, the filter needed more work than is allowed")
	case *types.Err:
		if errors.Is(result, errUnnamedFields) {
			f.scope.adviseOf(errUnnamedFields)
		}
	default:
		f.scope.advise(`the filter gives a value that is not true or false; compare it with something, or test for a header as in "x-error" in headers`)
	}
	return false, errFailed
}

// Hint says what the messages so far have shown to be wrong, if the filter
// has failed on one or matched none. It may quote the filter, and never quotes a message.
func (f *Filter) Hint() string {
	if f.matched && !f.failed {
		return ""
	}
	return f.scope.advice
}
