package filter

import (
	"errors"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/warrener/warrener/ops/body"
)

// Limits on an expression.
const (
	maxSourceBytes = 64 << 10
	maxNesting     = 32
	maxNodes       = 5000
)

// environment is built on first use, since most commands have no filter.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	dyn := []*cel.Type{cel.DynType}
	options := []cel.EnvOption{
		cel.CustomTypeProvider(recordProvider{registry}),
		cel.CustomTypeAdapter(adapter{}),
		cel.ParserRecursionLimit(maxNesting),
		cel.ExpressionNodeLimit(maxNodes),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableIdentifierEscapeSyntax(),
		cel.OptionalTypes(),
		ext.Strings(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		cel.Function("pattern", cel.Overload("pattern_string", []*cel.Type{cel.StringType}, cel.StringType,
			cel.UnaryBinding(func(text ref.Val) ref.Val { return types.String(pattern(string(text.(types.String)))) }))),
		cel.Function("fingerprint", cel.Overload("fingerprint_dyn", dyn, cel.StringType,
			cel.UnaryBinding(func(value ref.Val) ref.Val { return types.String(fingerprint(value)) }))),
		cel.Function("orNull", cel.Overload("or_null_dyn", dyn, cel.DynType,
			cel.OverloadIsNonStrict(), cel.UnaryBinding(orNullIfReadable))),
		cel.Function(orNullAlways, cel.Overload(orNullAlways, dyn, cel.DynType, cel.OverloadIsNonStrict(), cel.UnaryBinding(orNull))),
		cel.Variable(scopeVariable, cel.DynType),
		cel.Macros(cel.GlobalMacro(searchFunction, 1, expandSearch)),
		cel.Function(searchFunction, cel.Overload("search_string", []*cel.Type{cel.DynType, cel.StringType}, cel.BoolType,
			cel.BinaryBinding(func(in, text ref.Val) ref.Val { return in.(*scope).search(text.(types.String)) }))),
	}
	for name, variable := range variables {
		options = append(options, cel.Variable(name, variable.celType))
	}
	return cel.NewEnv(options...)
})

// orNullAlways is what orNull(x) == null calls: the one way to ask for the messages that cannot be read.
const orNullAlways = "@orNull"

// orNullIfReadable lets the failure of an unreadable body through, or orNull(body.tenant) != "acme" would select it.
func orNullIfReadable(value ref.Val) ref.Val {
	if err, failed := value.(*types.Err); failed && errors.Is(err, body.ErrUnreadable) {
		return value
	}
	return orNull(value)
}

// orNull turns a failure or an empty optional into null.
func orNull(value ref.Val) ref.Val {
	switch v := value.(type) {
	case *types.Err:
		return types.NullValue
	case *types.Optional:
		return orNull(v.GetValue())
	}
	return value
}
