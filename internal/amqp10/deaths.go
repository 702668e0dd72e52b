package amqp10

import (
	"encoding/binary"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ records a message's deaths in an annotation, which a 0-9-1 consumer gets as a header of another shape.
const (
	deathsAnnotation = "x-opt-deaths"
	deathsHeader     = "x-death"
)

func deathsAsHeader(annotation value) (deaths []any, shown bool) {
	for _, item := range annotation.items() {
		entry := item.table(2)
		death := amqp.Table{"time": entry["first-time"]}
		for _, name := range [...]string{"count", "reason", "queue", "exchange", "routing-keys"} {
			death[name] = entry[name]
		}
		if ttl, found := entry["ttl"].(uint32); found {
			death["original-expiration"] = strconv.FormatUint(uint64(ttl), 10)
		}
		deaths = append(deaths, death)
	}
	return deaths, annotation.kind() == codeArray && deaths != nil
}

// deathsAsAnnotation writes every entry with exactly the keys and types of RabbitMQ's own, and in their order.
// On any other, RabbitMQ would fail when it converts the message for a 0-9-1 consumer.
func deathsAsAnnotation(header any) value {
	deaths, _ := header.([]any)
	var entries []value
	for _, item := range deaths {
		death, _ := item.(amqp.Table)
		text := func(name string) string { text, _ := death[name].(string); return text }
		count, _ := death["count"].(int64)
		at, _ := death["time"].(time.Time)
		routingKeys, _ := death["routing-keys"].([]any)
		var keys []value
		for _, key := range routingKeys {
			key, _ := key.(string)
			keys = append(keys, append(binary.BigEndian.AppendUint32(value{codeString | wide}, uint32(len(key))), key...))
		}
		var entry compound
		if ttl, err := strconv.ParseUint(text("original-expiration"), 10, 32); err == nil {
			entry.add(symbol("ttl"), encodeField(uint32(ttl)))
		}
		entry.add(
			symbol("queue"), appendText(nil, codeString, text("queue")), symbol("reason"), symbol(text("reason")),
			symbol("count"), appendNumber(nil, codeUlong, uint64(count)), symbol("first-time"), encodeField(at), symbol("last-time"), encodeField(at),
			symbol("exchange"), appendText(nil, codeString, text("exchange")), symbol("routing-keys"), arrayOf(codeString|wide, keys),
		)
		entries = append(entries, entry.appendTo(nil, codeMap))
	}
	return arrayOf(codeMap|wide, entries)
}

// arrayOf encodes items, each of which has that constructor, as an array.
func arrayOf(code byte, items []value) value {
	array := compound{encoded: []byte{code}, count: len(items)}
	for _, item := range items {
		array.encoded = append(array.encoded, item[1:]...)
	}
	return array.appendTo(nil, codeArray)
}
