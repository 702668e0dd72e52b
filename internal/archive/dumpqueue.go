package archive

import (
	"fmt"
	"regexp"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

const (
	dumpQueueLoss Loss = "rabbitmq-dump-queue does not keep the types of headers. " + goJSONLoss
	bodyOnlyLoss  Loss = "Without -full, rabbitmq-dump-queue keeps only bodies. " +
		"Such a message has no headers, properties or routing key, and so no origin. It is made persistent."
)

// dumpQueueFolder is what rabbitmq-dump-queue writes: a file for each body and, with -full, a JSON file beside it.
var dumpQueueFolder = folderFormat{
	file: regexp.MustCompile(`^(msg-(\d+))(?:-headers\+properties\.json)?$`), description: "-headers+properties.json",
	decode: fromDumpQueue,
}

func fromDumpQueue(body []byte, description object) (protocol.Message, Loss, error) {
	if body == nil {
		return protocol.Message{}, "", errNoBodyFile
	}
	if description == nil {
		return protocol.Message{Body: body, Size: len(body), Properties: protocol.Properties{DeliveryMode: amqp.Persistent}}, bodyOnlyLoss, nil
	}
	given, isObject := description["properties"].(object)
	if !isObject {
		return protocol.Message{}, "", malformed(`"properties" must be an object`)
	}
	properties := knownProperties(given)
	dropZeroPriority(properties)
	if has(given, "timestamp") {
		at, err := parseGoTime(given["timestamp"])
		if err != nil {
			return protocol.Message{}, "", err
		}
		properties["raw_timestamp"] = at.Unix()
	}
	m, err := bindDump(object{
		"exchange": given["exchange"], "routing_key": given["routing_key"], "properties": properties,
		"headers": description["headers"], "body": body,
	})
	return m, dumpQueueLoss, err
}

// parseGoTime reads what time.Time.String writes. time.Parse would refuse the
// five-digit years of publishers who put milliseconds where seconds belong.
func parseGoTime(value any) (time.Time, error) {
	text, _ := value.(string)
	var year, month, day, hour, minute, second, zone int
	if _, err := fmt.Sscanf(text, "%d-%d-%d %d:%d:%d %d", &year, &month, &day, &hour, &minute, &second, &zone); err != nil {
		return time.Time{}, malformed(`"timestamp" must be a time such as "2027-01-02 03:00:00 +0000 UTC"`)
	}
	return time.Date(year, time.Month(month), day, hour-zone/100, minute-zone%100, second, 0, time.UTC), nil
}
