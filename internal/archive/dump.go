package archive

import (
	"encoding/json"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// propertyNames are the properties that other tools spell as an export does, by rabtap's name for each.
var propertyNames = map[string]string{
	"ContentType": "content_type", "ContentEncoding": "content_encoding", "DeliveryMode": "delivery_mode", "Priority": "priority",
	"CorrelationID": "correlation_id", "ReplyTo": "reply_to", "Expiration": "expiration", "MessageID": "message_id",
	"Type": "type", "UserID": "user_id", "AppID": "app_id",
}

// knownProperties leaves out the timestamp, which each tool spells in its own way, and what a tool adds of its own.
func knownProperties(given object) object {
	properties := object{}
	for _, name := range propertyNames {
		properties[name] = given[name]
	}
	return properties
}

// bindDump reads another tool's message, once its fields have the names that an export gives them.
func bindDump(fields object) (protocol.Message, error) {
	m, err := bind(fields)
	if err != nil {
		return m, err
	}
	m.Size = len(m.Body)
	restoreDeathTimes(m.Headers)
	return m, nil
}

// restoreDeathTimes gives the times of a death history their AMQP type, which plain JSON loses.
// The other fields of a death come out of JSON with the types that the broker gave them.
func restoreDeathTimes(headers amqp.Table) {
	for _, name := range [...]string{"x-death", protocol.HeaderOriginalDeath} {
		deaths, _ := headers[name].([]any)
		for _, entry := range deaths {
			death, _ := entry.(amqp.Table)
			switch spelt := death["time"].(type) {
			case int64:
				death["time"] = time.Unix(spelt, 0)
			case string:
				if at, err := time.Parse(time.RFC3339, spelt); err == nil {
					death["time"] = at
				}
			}
		}
	}
}

// dropZeroPriority is for the tools in Go, which write a priority of 0 for a message that has none.
func dropZeroPriority(properties object) {
	if properties["priority"] == json.Number("0") {
		delete(properties, "priority")
	}
}

// goJSONLoss is what becomes of headers in a tool that passes them to Go's encoding/json.
const goJSONLoss = "Whole numbers become 64-bit integers, timestamps outside x-death become text, " +
	"byte arrays become base64 text, decimals become tables, and a priority of 0 and bytes that are not UTF-8 are lost."
