package route

import (
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// verdict is ordered, so that min is "and" and max is "or".
type verdict int

const (
	no verdict = iota
	maybe
	yes
)

func when(holds bool, then verdict) verdict {
	if holds {
		return then
	}
	return no
}

func matchHeaders(arguments protocol.Headers, headers amqp.Table) verdict {
	mode, _ := arguments["x-match"].(string)
	mode, withX := strings.CutSuffix(mode, "-with-x")
	all, some := yes, no
	for name, want := range arguments {
		if name == "x-match" || !withX && strings.HasPrefix(name, "x-") {
			continue
		}
		got, present := headers[name]
		// The broker strips BCC before it routes.
		matched := when(present && name != "BCC", matchValue(want, got))
		all, some = min(all, matched), max(some, matched)
	}
	if mode == "any" {
		return some
	}
	return all
}

// matchValue compares a binding's argument, as the management API spells it, with a header.
func matchValue(want, got any) verdict {
	if want == nil || want == "undefined" { // the API's spellings of void, which any value matches
		return yes
	}
	switch got := got.(type) {
	case nil:
		return no
	case bool:
		return when(want == got, yes)
	case string:
		return matchText(want, got)
	case []byte:
		return matchText(want, string(got))
	case amqp.Table:
		_, isTable := want.(map[string]any)
		return when(isTable, maybe)
	case []any:
		_, isList := want.([]any)
		return when(isList, maybe)
	}
	number, isNumber := want.(json.Number)
	return when(isNumber, matchNumber(number, reflect.ValueOf(got)))
}

func matchText(want any, got string) verdict {
	text, isText := want.(string)
	if utf8.ValidString(got) {
		return when(isText && text == got, yes)
	}
	return when(strings.HasPrefix(text, "Not UTF-8"), maybe)
}

// matchNumber is unsure of 1 and 1.0, which are equal on RabbitMQ 3.10 but not on 4.x, and of times and decimals.
func matchNumber(want json.Number, got reflect.Value) verdict {
	whole, err := want.Int64()
	wantsWhole := err == nil
	fraction, _ := want.Float64()
	switch {
	case got.CanInt() && wantsWhole:
		return when(got.Int() == whole, yes)
	case got.CanUint() && wantsWhole:
		return when(whole >= 0 && got.Uint() == uint64(whole), yes)
	case got.CanFloat() && !wantsWhole:
		return when(got.Float() == fraction, yes)
	case got.CanInt() || got.CanUint() || got.CanFloat():
		return when(got.Convert(reflect.TypeFor[float64]()).Float() == fraction, maybe)
	}
	return maybe
}
