package archive

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

const managementLoss Loss = "The management API and rabbitmqadmin do not keep the types of headers. Whole numbers and " +
	"timestamps outside x-death become 64-bit integers, byte arrays become text, and decimals have the wrong value."

// fromManagement reads a message as the management API's get gives it, and rabbitmqadmin passes it on.
func fromManagement(fields object) (protocol.Message, Loss, error) {
	payload, hasPayload := fields["payload"].(string)
	if !hasPayload {
		return protocol.Message{}, "", malformed(`"payload" must be a string`)
	}
	encoding := fields["payload_encoding"]
	if encoding == "string" {
		encoding = protocol.BodyText
	} else if encoding != protocol.BodyBase64 {
		return protocol.Message{}, "", malformed(`"payload_encoding" must be "string" or "base64"`)
	}
	stored := emptyListAsNull(fields["properties"])
	given, isObject := stored.(object)
	if !isObject && stored != nil {
		return protocol.Message{}, "", malformed(`"properties" must be an object`)
	}
	properties := knownProperties(given)
	properties["raw_timestamp"] = given["timestamp"]
	m, err := bindDump(object{
		"exchange": fields["exchange"], "routing_key": fields["routing_key"], "properties": properties,
		"headers": emptyListAsNull(given["headers"]), "body": payload, "body_encoding": encoding,
	})
	if err != nil {
		return m, "", err
	}
	restoreBinary(m.Headers)
	if stated, isStated := fields["payload_bytes"]; isStated {
		err = checkSize(m.Size, stated)
	}
	return m, managementLoss, err
}

func checkSize(size int, stated any) error {
	number, _ := stated.(json.Number)
	whole, err := number.Float64()
	switch {
	case err != nil:
		return malformed(`"payload_bytes" must be a number`)
	case whole != float64(size):
		return malformed("the payload is truncated or altered: it has %d bytes, and payload_bytes says %.0f", size, whole).
			WithHint(`get the messages again as JSON, without "truncate"; after editing a payload, remove its payload_bytes`)
	}
	return nil
}

// emptyListAsNull is needed because the API writes an empty object as [].
func emptyListAsNull(value any) any {
	if list, isList := value.([]any); isList && len(list) == 0 {
		return nil
	}
	return value
}

// restoreBinary undoes the API's spelling of a header value that is not UTF-8. It changes tables and lists in place.
func restoreBinary(value any) any {
	switch v := value.(type) {
	case string:
		if encoded, marked := strings.CutPrefix(v, "Not UTF-8, base64 is: "); marked {
			if raw, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				return string(raw)
			}
		}
	case []any:
		for i, item := range v {
			v[i] = restoreBinary(item)
		}
	case amqp.Table:
		for name, item := range v {
			v[name] = restoreBinary(item)
		}
	}
	return value
}
