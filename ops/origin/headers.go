package origin

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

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

func removePrefixed(headers amqp.Table, prefixes ...string) {
	maps.DeleteFunc(headers, func(header string, _ any) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(header, prefix) })
	})
}

// subtable is the table under that name, or nil.
func subtable(parent amqp.Table, name string) amqp.Table {
	table, _ := parent[name].(amqp.Table)
	return table
}

// tables reads a list of tables, also one that KeepStrings wrote as JSON.
func tables(value any) []amqp.Table {
	if encoded, ok := value.(string); ok {
		value = fromJSON([]byte(encoded))
	}
	list, _ := value.([]any)
	var found []amqp.Table
	for _, item := range list {
		if table, ok := item.(amqp.Table); ok {
			found = append(found, table)
		}
	}
	return found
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
	if s := text(value); isName(s) {
		return s
	}
	return ""
}

// isName is protocol.CheckName without the cost of an error.
func isName(s string) bool {
	return len(s) <= protocol.MaxName && strings.IndexByte(s, '\r') < 0 && strings.IndexByte(s, '\n') < 0
}

// route reads an exchange and a routing key, if both can be published to.
func route(exchangeValue, keyValue any) (exchange, key string, ok bool) {
	exchange, hasExchange := asText(exchangeValue)
	key, hasKey := asText(keyValue)
	if !hasExchange || !hasKey || !isName(exchange) || len(key) > protocol.MaxName {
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

// The layouts of times in headers, beside RFC 3339.
const (
	zonelessTime = "2006-01-02T15:04:05" // taken as UTC
	rubyTime     = "2006-01-02 15:04:05 -0700"
	rubyUTCTime  = "2006-01-02 15:04:05 UTC"
)

// moment reads a timestamp, or text in one of the layouts. Anything else is the zero time.
func moment(value any, layouts ...string) time.Time {
	if s, ok := asText(value); ok {
		for _, layout := range layouts {
			if parsed, err := time.Parse(layout, s); err == nil {
				return parsed
			}
		}
	}
	stamp, _ := value.(time.Time)
	return stamp
}

// wireTime reads NServiceBus's format, which has a colon before the fraction.
func wireTime(value any) time.Time {
	s := text(value)
	if colon := strings.LastIndexByte(s, ':'); colon >= 0 {
		s = s[:colon] + "." + s[colon+1:]
	}
	return moment(s, "2006-01-02 15:04:05 Z")
}

// expiry refuses a message that its consumer would discard unhandled. The
// deadline is its sender's decision, so a reset does not remove it.
func expiry(header string, deadline time.Time) refusal {
	if deadline.IsZero() || deadline.After(time.Now()) {
		return refusal{}
	}
	return refusal{skip: SkipExpired, deadline: header}
}
