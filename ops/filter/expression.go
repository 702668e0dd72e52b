package filter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"github.com/warrener/warrener/protocol"
)

const (
	example       = `origin.queue == "orders"`
	byteOrderMark = "\uFEFF"
)

// expression is a caller's CEL that has passed the type check.
type expression struct {
	isCondition bool   // it selects messages, and does not group them
	parameter   string // names it in errors
	source      string
	env         *cel.Env
	ast         *cel.Ast
}

func check(parameter, source string) (*expression, error) {
	source = strings.TrimPrefix(source, byteOrderMark)
	switch {
	case len(source) > maxSourceBytes:
		return nil, badFilter(parameter, "it is %d bytes long; the limit is %d", len(source), maxSourceBytes)
	case !utf8.ValidString(source):
		return nil, badFilter(parameter, "the text is not UTF-8")
	case strings.TrimSpace(source) == "":
		return nil, badFilter(parameter, "the expression is empty")
	}
	env, err := environment()
	if err != nil {
		return nil, protocol.AsError(err)
	}
	e := &expression{parameter: parameter, source: source, env: env}
	var issues *cel.Issues
	e.ast, issues = env.Parse(markUnsigned(source))
	if issues.Err() != nil {
		return nil, e.explain(issues)
	}
	if err := e.refuseUnbounded(); err != nil {
		return nil, err
	}
	e.ast, issues = env.Check(e.ast)
	if issues.Err() != nil {
		return nil, e.explain(issues)
	}
	return e, nil
}

// checkCondition also insists on a result of true or false.
func checkCondition(source string) (*expression, error) {
	parsed, err := check("where", source)
	if err != nil {
		return nil, err
	}
	if result := parsed.ast.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, parsed.mistakeAt(parsed.root(), "the result is of type %s, not true or false", result).
			WithHint("compare it with something, as in %s", example)
	}
	parsed.isCondition = true
	return parsed, nil
}

// tokens matches comments, strings in each of CEL's spellings, names and numbers.
const tokens = "(?s)//[^\n]*|`[^`]*`" + `|[bB]?[rR](?:""".*?"""|'''.*?'''|"[^"]*"|'[^']*')` +
	`|"""(?:\\.|.)*?"""|'''(?:\\.|.)*?'''|"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|-?[\w.]+`

var tokenPattern = lazyPattern(tokens)

// markUnsigned adds the suffix u that CEL wants on a whole number from 2^63 up, so that any id can be pasted in.
func markUnsigned(source string) string {
	numbers := strings.FieldsFunc(source, func(r rune) bool { return r < '0' || r > '9' })
	if !slices.ContainsFunc(numbers, isUnsigned) { // spares most expressions the regular expression, which is slow
		return source
	}
	return tokenPattern().ReplaceAllStringFunc(source, func(token string) string {
		if isUnsigned(token) {
			return token + "u"
		}
		return token
	})
}

func (e *expression) root() ast.Expr { return e.ast.NativeRep().Expr() }

// explain reports the first issue; later ones mostly follow from it.
func (e *expression) explain(issues *cel.Issues) *protocol.Error {
	first := issues.Errors()[0]
	problem := strings.TrimSuffix(first.Message, " (in container '')")
	return e.mistake(first.Location, problem)
}

func names[V any](table map[string]V) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}

func (e *expression) mistakeAt(node ast.Expr, format string, args ...any) *protocol.Error {
	return e.mistake(e.ast.NativeRep().SourceInfo().GetStartLocation(node.ID()), fmt.Sprintf(format, args...))
}

func (e *expression) mistake(at common.Location, problem string) *protocol.Error {
	// A problem with the whole expression has no location.
	return badFilter(e.parameter, "line %d, column %d: %.300s", max(at.Line(), 1), max(at.Column(), 0)+1, problem)
}

func badFilter(parameter, format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.CodeBadFilter, "%s: %s", parameter, fmt.Sprintf(format, args...)).
		WithHint("expressions are CEL, such as %s", example)
}
