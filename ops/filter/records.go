package filter

import (
	"cmp"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// A record has fixed fields, so the type check catches a misspelt one.
const (
	originType     = "Origin"
	propertiesType = "Properties"
	amqp10Type     = "AMQP10"
)

var noEntries = types.NewStringStringMap(adapter{}, nil)

var records = map[string]map[string]field{
	originType: {
		"queue":       textField(func(o *protocol.Origin) string { return o.Queue }),
		"exchange":    textField(func(o *protocol.Origin) string { return o.Exchange }),
		"routing_key": textField(func(o *protocol.Origin) string { return o.RoutingKey }),
		"reason":      textField(func(o *protocol.Origin) string { return o.Reason }),
		"error":       textField(func(o *protocol.Origin) string { return o.Error }),
		"convention":  textField(func(o *protocol.Origin) string { return o.Convention }),
		"elsewhere":   textField(func(o *protocol.Origin) string { return o.Elsewhere }),
		"deaths":      numberField(func(o *protocol.Origin) int { return o.Deaths }),
		"time":        timeField(func(o *protocol.Origin) *protocol.Time { return o.Time }),
	},
	amqp10Type: {
		"to":                   textField(func(a *protocol.AMQP10) string { return a.To }),
		"subject":              textField(func(a *protocol.AMQP10) string { return a.Subject }),
		"reply_to":             textField(func(a *protocol.AMQP10) string { return a.ReplyTo }),
		"message_id":           textField(func(a *protocol.AMQP10) string { return a.MessageID }),
		"message_id_type":      textField(func(a *protocol.AMQP10) string { return a.MessageIDType }),
		"correlation_id":       textField(func(a *protocol.AMQP10) string { return a.CorrelationID }),
		"correlation_id_type":  textField(func(a *protocol.AMQP10) string { return a.CorrelationIDType }),
		"group_id":             textField(func(a *protocol.AMQP10) string { return a.GroupID }),
		"reply_to_group_id":    textField(func(a *protocol.AMQP10) string { return a.ReplyToGroupID }),
		"body_type":            textField(func(a *protocol.AMQP10) string { return a.BodyType }),
		"group_sequence":       numberField(func(a *protocol.AMQP10) int64 { return int64(*cmp.Or(a.GroupSequence, new(uint32))) }),
		"creation_time":        timeField(func(a *protocol.AMQP10) *protocol.Time { return a.CreationTime }),
		"absolute_expiry_time": timeField(func(a *protocol.AMQP10) *protocol.Time { return a.AbsoluteExpiryTime }),
		"footer": newField(types.NewMapType(types.StringType, types.StringType), noEntries, func(a *protocol.AMQP10) ref.Val {
			if a.Footer == nil {
				return noEntries
			}
			return types.NewStringStringMap(adapter{}, a.Footer)
		}),
	},
	propertiesType: {
		"content_type":     textField(func(m *message.Message) string { return m.ContentType }),
		"content_encoding": textField(func(m *message.Message) string { return m.ContentEncoding }),
		"correlation_id":   textField(func(m *message.Message) string { return m.CorrelationId }),
		"reply_to":         textField(func(m *message.Message) string { return m.ReplyTo }),
		"expiration":       textField(func(m *message.Message) string { return m.Expiration }),
		"message_id":       textField(func(m *message.Message) string { return m.MessageId }),
		"type":             textField(func(m *message.Message) string { return m.Type }),
		"user_id":          textField(func(m *message.Message) string { return m.UserId }),
		"app_id":           textField(func(m *message.Message) string { return m.AppId }),
		"delivery_mode":    numberField(func(m *message.Message) uint8 { return m.DeliveryMode }),
		"priority":         numberField(func(m *message.Message) uint8 { return m.Priority }),
		"raw_timestamp":    numberField(func(m *message.Message) int64 { return m.Properties().RawTimestamp }),
		"timestamp":        timeField(func(m *message.Message) *protocol.Time { return protocol.At(m.Timestamp) }),
	},
}

type field struct {
	celType *types.Type
	// absent is what an unset field reads as. A time has no such value: any would make messages look old or new.
	absent ref.Val
	// read gives absent if the field is unset or there is no record.
	read func(record any) ref.Val
}

func newField[Record any](celType *types.Type, absent ref.Val, read func(*Record) ref.Val) field {
	return field{celType, absent, func(record any) ref.Val {
		if known, _ := record.(*Record); known != nil {
			return read(known)
		}
		return absent
	}}
}

func textField[Record any](read func(*Record) string) field {
	return newField(types.StringType, types.String(""), func(r *Record) ref.Val { return types.String(read(r)) })
}

func numberField[Record any, Number uint8 | int | int64](read func(*Record) Number) field {
	return newField(types.IntType, types.IntZero, func(r *Record) ref.Val { return types.Int(read(r)) })
}

func timeField[Record any](read func(*Record) *protocol.Time) field {
	return newField(types.TimestampType, nil, func(r *Record) ref.Val {
		if at := read(r); at != nil {
			return types.Timestamp{Time: at.Time}
		}
		return nil
	})
}

// recordValue is a record that is used whole, as in origin != null.
type recordValue struct {
	traits.Mapper
	record any
}

// Value is what CEL passes to a field's getter.
func (r *recordValue) Value() any { return r.record }

func newRecordValue(typeName string, record any) ref.Val {
	set := map[string]any{}
	for name, field := range records[typeName] {
		if value := field.read(record); value != field.absent {
			set[name] = value
		}
	}
	return &recordValue{types.NewStringInterfaceMap(adapter{}, set), record}
}

// recordProvider adds the records to the types that CEL knows.
type recordProvider struct{ *types.Registry }

func (p recordProvider) FindStructType(name string) (*types.Type, bool) {
	if records[name] == nil {
		return p.Registry.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (recordProvider) FindStructFieldType(typeName, name string) (*types.FieldType, bool) {
	field, ok := records[typeName][name]
	if !ok {
		return nil, false
	}
	return &types.FieldType{
		Type:  field.celType,
		IsSet: func(record any) bool { return field.read(record) != field.absent },
		GetFrom: func(record any) (any, error) {
			if value := field.read(record); value != nil {
				return value, nil
			}
			return nil, errFailed
		},
	}, true
}
