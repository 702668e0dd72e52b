package filter

import (
	"reflect"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"
)

// fromJSON builds an object's members only when an expression reaches them.
func fromJSON(json gjson.Result) ref.Val {
	switch {
	case json.Type == gjson.String:
		return types.String(json.Str)
	case json.Type == gjson.Number:
		return parseNumber(json.Raw)
	case json.IsBool():
		return types.Bool(json.Bool())
	case json.IsObject():
		return &jsonObject{raw: json.Raw}
	case json.IsArray():
		var items []ref.Val
		for item := range json.Values() {
			items = append(items, fromJSON(item))
		}
		return types.NewRefValList(adapter{}, items)
	}
	return types.NullValue
}

// jsonObject is a CEL map that is still text. Of two members with one name, the last counts.
type jsonObject struct {
	raw   string
	found []jsonMember
	all   traits.Mapper
}

type jsonMember struct {
	name  types.String
	value ref.Val // nil if there is no such member
}

// maxSearches is how many members are searched for in the text before it pays to build the whole map.
const maxSearches = 4

func (o *jsonObject) Find(key ref.Val) (ref.Val, bool) {
	name, isName := key.(types.String)
	if i := slices.IndexFunc(o.found, func(m jsonMember) bool { return isName && m.name == name }); i >= 0 {
		return o.found[i].value, o.found[i].value != nil
	}
	if !isName || o.all != nil || len(o.found) == maxSearches {
		return o.whole().Find(key)
	}
	member := jsonMember{name: name}
	for candidate, value := range gjson.Parse(o.raw).All() {
		if candidate.Str == string(name) {
			member.value = fromJSON(value)
		}
	}
	o.found = append(o.found, member)
	return member.value, member.value != nil
}

func (o *jsonObject) whole() traits.Mapper {
	if o.all == nil {
		members := map[string]any{}
		for name, value := range gjson.Parse(o.raw).All() {
			members[name.Str] = fromJSON(value)
		}
		o.all = types.NewStringInterfaceMap(adapter{}, members)
	}
	return o.all
}

func (o *jsonObject) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *jsonObject) Type() ref.Type                    { return types.MapType }
func (o *jsonObject) Get(key ref.Val) ref.Val           { return o.whole().Get(key) }
func (o *jsonObject) Iterator() traits.Iterator         { return o.whole().Iterator() }
func (o *jsonObject) Size() ref.Val                     { return o.whole().Size() }
func (o *jsonObject) Equal(other ref.Val) ref.Val       { return o.whole().Equal(other) }
func (o *jsonObject) Value() any                        { return o.whole().Value() }
func (o *jsonObject) ConvertToType(to ref.Type) ref.Val { return o.whole().ConvertToType(to) }

func (o *jsonObject) ConvertToNative(to reflect.Type) (any, error) {
	return o.whole().ConvertToNative(to)
}
