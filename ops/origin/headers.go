package origin

import (
	"math"
	"reflect"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func has(headers amqp.Table, header string) bool {
	_, present := headers[header]
	return present
}

func remove(headers amqp.Table, names ...string) {
	for _, header := range names {
		delete(headers, header)
	}
}

// asText reads a string, which some clients send as a byte array.
func asText(value any) (string, bool) {
	if bytes, ok := value.([]byte); ok {
		return string(bytes), true
	}
	s, ok := value.(string)
	return s, ok
}

func text(value any) string {
	s, _ := asText(value)
	return s
}

// name is value if it can be the name of a queue or an exchange, else empty.
func name(value any) string {
	if s := text(value); protocol.CheckName("name", s) == nil {
		return s
	}
	return ""
}

// route reads an exchange and a routing key, if both can be published to.
func route(exchangeValue, keyValue any) (exchange, key string, ok bool) {
	exchange, hasExchange := asText(exchangeValue)
	key, hasKey := asText(keyValue)
	if !hasExchange || !hasKey || protocol.CheckName("exchange", exchange) != nil || len(key) > protocol.MaxName {
		return "", "", false
	}
	return exchange, key, true
}

// WholeNumber reads an integer of any width, or its decimal text.
func WholeNumber(value any) (int64, bool) {
	if s, ok := asText(value); ok {
		number, err := strconv.ParseInt(s, 10, 64)
		return number, err == nil
	}
	switch number := reflect.ValueOf(value); {
	case number.CanInt():
		return number.Int(), true
	case number.CanUint():
		return int64(number.Uint()), true
	}
	return 0, false
}

// count reads a counter, leaving room to add one.
func count(value any) int {
	number, _ := WholeNumber(value)
	return int(min(max(number, 0), math.MaxInt32-1))
}
