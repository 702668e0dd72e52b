package filter

import (
	"bytes"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Needs says which of a message's costly parts some expressions can read, so that whoever
// decodes saved messages may leave the others out. It serves one goroutine.
type Needs struct {
	// Now means that the result may change with the time.
	Now bool

	body       bool
	allHeaders bool
	headers    []string
	// searched has, of each text that is searched for, a part that JSON spells as it is.
	searched [][]byte
	folded   []byte
}

// Needs is what the filter reads, together with the summary if that is not nil.
func (f *Filter) Needs(summary *Summary) *Needs {
	n := f.scope.needs
	if summary != nil {
		more := summary.scope.needs
		n.Now, n.body, n.allHeaders = n.Now || more.Now, n.body || more.body, n.allHeaders || more.allHeaders
		n.headers, n.searched = slices.Concat(n.headers, more.headers), slices.Concat(n.searched, more.searched)
	}
	return &n
}

// Body reports whether the body is read.
func (n *Needs) Body() bool { return n.body }

// Headers reports whether any header is read.
func (n *Needs) Headers() bool { return n.body || n.allHeaders || len(n.headers) > 0 }

// Header reports whether the header with that name, and that value in JSON, can make a difference.
// The value must be one that JSON spells as a search sees it: no byte array and no fraction.
func (n *Needs) Header(name, value []byte) bool {
	if n.allHeaders || n.body && string(name) == "compression" || slices.Contains(n.headers, string(name)) {
		return true
	}
	if len(n.searched) == 0 {
		return false
	}
	n.folded = append(append(n.folded[:0], name...), value...)
	if lowerASCII(n.folded) < len(n.folded) || bytes.Contains(value, []byte(`\u`)) {
		return true
	}
	return slices.ContainsFunc(n.searched, func(part []byte) bool { return bytes.Contains(n.folded, part) })
}

func (n *Needs) addSearch(text string) {
	parts := strings.FieldsFunc(string(newSearch(text).needle), func(r rune) bool { return r < ' ' || strings.ContainsRune(`"\/`, r) })
	longest := slices.MaxFunc(append(parts, ""), func(a, b string) int { return len(a) - len(b) })
	n.body, n.searched = true, append(n.searched, []byte(longest))
}

func (n *Needs) addExpression(root ast.Expr) {
	unnamed := 0 // uses of headers other than to pick one by its name
	walk(root, func(node ast.Expr) {
		switch node.AsIdent() {
		case "body", "text", "size", "amqp10":
			n.body = true
		case "now":
			n.Now = true
		case "headers":
			unnamed++
		}
		if name, picks := pickedHeader(node); picks {
			n.headers = append(n.headers, name)
			unnamed--
		}
		if call := node.AsCall(); call.FunctionName() == searchFunction {
			text, _ := call.Args()[1].AsLiteral().(types.String)
			n.addSearch(string(text))
		}
	})
	n.allHeaders = n.allHeaders || unnamed > 0
}

// pickedHeader recognises headers.a, headers["a"], their optional forms, and "a" in headers.
func pickedHeader(node ast.Expr) (name string, picks bool) {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().FieldName(), node.AsSelect().Operand().AsIdent() == "headers"
	}
	var from, key ast.Expr
	switch call := node.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		from, key = call.Args()[0], call.Args()[1]
	case operators.In:
		key, from = call.Args()[0], call.Args()[1]
	default:
		return "", false
	}
	text, isText := key.AsLiteral().(types.String)
	return string(text), isText && from.AsIdent() == "headers"
}
