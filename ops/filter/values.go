package filter

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// adapter lets CEL convert the members of a table or an array as it reaches them.
type adapter struct{}

func (adapter) NativeToValue(native any) ref.Val { return toValue(native) }

// toValue hides the differences that publishers' libraries make: integers of
// every width are one type, and a byte array is a string.
func toValue(native any) ref.Val {
	switch v := native.(type) {
	case ref.Val:
		return v
	case string:
		return types.String(v)
	case []byte:
		return types.String(v)
	case int8, int16, int32, int64, int:
		return types.Int(reflect.ValueOf(v).Int())
	case uint8, uint16, uint32, uint64:
		number := reflect.ValueOf(v).Uint()
		if number > math.MaxInt64 {
			return types.Uint(number)
		}
		return types.Int(number)
	case float32: // by its digits, or 0.1 would be 0.10000000149
		return parseDouble(strconv.FormatFloat(float64(v), 'g', -1, 32))
	case amqp.Decimal:
		return parseDouble(fmt.Sprintf("%de-%d", v.Value, v.Scale))
	case time.Time:
		return types.Timestamp{Time: v.UTC()}
	case amqp.Table:
		return types.NewStringInterfaceMap(adapter{}, v)
	case map[string]any:
		return types.NewStringInterfaceMap(adapter{}, v)
	case []any:
		return types.NewList(adapter{}, v)
	case body.JSONText:
		return fromJSON(gjson.Parse(string(v)))
	case body.Object:
		return toMap(v)
	case body.Numbered:
		return numberedFields{toMap(body.Object(v))}
	case *message.Message:
		return newRecordValue(propertiesType, v)
	case *protocol.Origin:
		if v == nil {
			return types.NullValue
		}
		return newRecordValue(originType, v)
	case *protocol.AMQP10:
		if v == nil {
			return types.NullValue
		}
		return newRecordValue(amqp10Type, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(native)
}

func toMap(object body.Object) traits.Mapper {
	members := make(map[string]any, len(object))
	for _, member := range object {
		members[member.Name] = member.Value
	}
	return types.NewStringInterfaceMap(adapter{}, members)
}

// numberedFields is a protobuf message of an unknown type. Nobody knows whether it
// has a field of some name, so asking fails. Otherwise !has(body.keep) would select it.
type numberedFields struct{ traits.Mapper }

var errUnnamedFields = fmt.Errorf(`%w: its protobuf type is in no descriptor set, so write a field's number, as in body["1"]`, body.ErrUnreadable)

func (n numberedFields) Find(key ref.Val) (ref.Val, bool) {
	if name, isName := key.(types.String); !isName || strings.Trim(string(name), "0123456789") != "" {
		return types.WrapErr(errUnnamedFields), false
	}
	return n.Mapper.Find(key)
}

func (n numberedFields) Contains(key ref.Val) ref.Val {
	value, found := n.Find(key)
	if types.IsError(value) {
		return value
	}
	return types.Bool(found)
}

// parseNumber never rounds a whole number, which may be an id: past 64 bits it stays a string.
func parseNumber(digits string) ref.Val {
	if strings.ContainsAny(digits, ".eE") {
		return parseDouble(digits)
	}
	if number, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return types.Int(number)
	}
	if number, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return types.Uint(number)
	}
	return types.String(digits)
}

func parseDouble(digits string) ref.Val {
	number, _ := strconv.ParseFloat(digits, 64) // out of range gives an infinity
	return types.Double(number)
}

func isUnsigned(digits string) bool { return parseNumber(digits).Type() == types.UintType }
