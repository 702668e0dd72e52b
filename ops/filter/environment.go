package filter

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// Limits on an expression.
const (
	maxSourceBytes = 64 << 10
	maxNesting     = 32
	maxNodes       = 5000
)

// environment is built on first use, since the CLI shares the binary and never needs it.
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
			cel.OverloadIsNonStrict(), cel.UnaryBinding(orNull))),
	}
	for name, variable := range variables {
		options = append(options, cel.Variable(name, variable.celType))
	}
	return cel.NewEnv(options...)
})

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
