package archive

import (
	"bytes"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// Parts says which of a message's costly parts a reader needs.
type Parts interface {
	Body() bool
	// Headers is false if Header always is.
	Headers() bool
	// Header is given a value in JSON. It is not asked about a byte array or a fraction, which are always decoded.
	Header(name, value []byte) bool
}

// A Skimmer decodes only some parts of lines that are just as Write wrote them, several times as fast as
// the general decoder would. It leaves every other line, and every error, to that. It serves one goroutine.
type Skimmer struct {
	parts Parts
	// message is the latest line's. Neighbours share most of their texts, so those are reused.
	message    protocol.Message
	origin     protocol.Origin
	lastOrigin []byte
	scratch    []byte
}

// NewSkimmer returns a Skimmer of those parts.
func NewSkimmer(parts Parts) *Skimmer { return &Skimmer{parts: parts} }

// Skim gives the message in a line of UTF-8, or nil. The next call overwrites the struct, but nothing that it refers to.
// The checksum is left out.
func (s *Skimmer) Skim(line []byte) *protocol.Message {
	if !bytes.HasPrefix(line, []byte(lineStart)) {
		return nil
	}
	m, c := &s.message, cursor{rest: line[len(lineStart):]}
	var exchange, key, requeue, headers, types, body, encoding, origin []byte
	properties := m.Properties
	m.Properties, m.Headers, m.Body, m.Redelivered = protocol.Properties{}, nil, nil, false
	for more := true; more; more = c.more() {
		switch string(c.name()) {
		case "checksum", "size":
			c.value()
		case "exchange":
			exchange = c.quoted()
		case "routing_key":
			key = c.quoted()
		case "redelivered":
			m.Redelivered = string(c.value()) == "true"
		case "properties":
			s.readProperties(&c, &properties)
		case "headers":
			headers = c.value()
		case "types":
			types = c.value()
		case "body":
			body = c.quoted()
		case "body_encoding":
			encoding = c.quoted()
		case "truncated":
			c.failIf(string(c.value()) != "false")
		case "origin":
			origin = s.readOrigin(&c)
		case "requeue":
			requeue = c.quoted()
		default:
			return nil
		}
	}
	// Without requeue, the origin has yet to be worked out, from the whole message.
	if c.failed || len(c.rest) > 0 || body == nil || len(requeue) <= len(`""`) || bytes.Contains(types, []byte(`"binary_string"`)) {
		return nil
	}
	m.Exchange, m.RoutingKey, m.Requeue = c.text(exchange, m.Exchange), c.text(key, m.RoutingKey), c.text(requeue, m.Requeue)
	if origin == nil {
		m.Origin, s.lastOrigin = nil, s.lastOrigin[:0]
	}
	if s.parts.Headers() && headers != nil {
		m.Headers = s.readHeaders(&c, headers, types)
	}
	if s.parts.Body() {
		m.Body = c.body(body, encoding)
	}
	if c.failed {
		return nil
	}
	return m
}

func (s *Skimmer) readProperties(c *cursor, last *protocol.Properties) {
	p := &s.message.Properties
	for more := c.open(); more; more = c.more() {
		switch name, value := c.name(), c.value(); string(name) {
		case "content_type":
			p.ContentType = c.text(value, last.ContentType)
		case "content_encoding":
			p.ContentEncoding = c.text(value, last.ContentEncoding)
		case "correlation_id":
			p.CorrelationID = c.text(value, last.CorrelationID)
		case "reply_to":
			p.ReplyTo = c.text(value, last.ReplyTo)
		case "expiration":
			p.Expiration = c.text(value, last.Expiration)
		case "message_id":
			p.MessageID = c.text(value, last.MessageID)
		case "type":
			p.Type = c.text(value, last.Type)
		case "user_id":
			p.UserID = c.text(value, last.UserID)
		case "app_id":
			p.AppID = c.text(value, last.AppID)
		case "delivery_mode":
			p.DeliveryMode = number[uint8](c, value)
		case "priority":
			p.Priority = number[uint8](c, value)
			p.ZeroPriority = p.Priority == 0
		case "timestamp":
			p.Timestamp = c.time(value, last.Timestamp)
		case "raw_timestamp":
			p.RawTimestamp = number[int64](c, value)
		default:
			c.failed = true
		}
	}
}

// readOrigin sets the message's origin, and returns its text.
func (s *Skimmer) readOrigin(c *cursor) []byte {
	start := c.rest
	if len(s.lastOrigin) > 0 && bytes.HasPrefix(start, s.lastOrigin) {
		c.rest = start[len(s.lastOrigin):]
		return s.lastOrigin
	}
	last, o := &s.origin, &protocol.Origin{}
	for more := c.open(); more; more = c.more() {
		switch name, value := c.name(), c.value(); string(name) {
		case "queue":
			o.Queue = c.text(value, last.Queue)
		case "exchange":
			o.Exchange = c.text(value, last.Exchange)
		case "routing_key":
			o.RoutingKey = c.text(value, last.RoutingKey)
		case "reason":
			o.Reason = c.text(value, last.Reason)
		case "error":
			o.Error = c.text(value, last.Error)
		case "convention":
			o.Convention = c.text(value, last.Convention)
		case "elsewhere":
			o.Elsewhere = c.text(value, last.Elsewhere)
		case "time":
			o.Time = c.time(value, last.Time)
		case "deaths":
			o.Deaths = number[int](c, value)
		default:
			c.failed = true
		}
	}
	text := start[:len(start)-len(c.rest)]
	s.message.Origin, s.origin, s.lastOrigin = o, *o, s.lastOrigin[:0]
	if !c.failed {
		s.lastOrigin = append(s.lastOrigin, text...)
	}
	return text
}

// readHeaders decodes texts and whole numbers itself, the latter as int64, and has the protocol's codec decode the rest.
func (s *Skimmer) readHeaders(line *cursor, headers, types []byte) (table amqp.Table) {
	unusual := bytes.Contains(types, []byte(`:"bytes"`)) || bytes.Contains(types, []byte(`:"float`)) || bytes.Contains(types, []byte(`:"decimal"`))
	rest, c := append(s.scratch[:0], `{"headers":{`...), cursor{rest: headers}
	plain := len(rest)
	for more := c.open(); more; more = c.more() {
		member := c.rest
		name, value := c.name(), c.value()
		odd := unusual || bytes.IndexByte(name, '\\') >= 0
		if c.failed || !odd && !s.parts.Header(name, value) {
			continue
		}
		if table == nil {
			table = amqp.Table{}
		}
		switch isNumber := value[0] >= '0' && value[0] <= '9' && !bytes.ContainsAny(value, ".eE"); {
		case odd || value[0] != '"' && !isNumber || isTimestamp(types, name):
			rest = append(append(rest, member[:len(member)-len(c.rest)]...), ',')
		case isNumber:
			table[string(name)] = number[int64](&c, value)
		default:
			table[string(name)] = c.text(value, "")
		}
	}
	if len(rest) > plain {
		rest[len(rest)-1] = '}'
		if types != nil {
			rest = append(append(rest, `,"types":`...), types...)
		}
		var decoded protocol.Message
		c.failIf(decoded.UnmarshalJSON(append(rest, '}')) != nil)
		maps.Copy(table, decoded.Headers)
	}
	s.scratch = rest
	line.failIf(c.failed)
	return table
}

// isTimestamp may also be true of a header whose name ends like that of a timestamp.
func isTimestamp(types, name []byte) bool {
	name = name[bytes.LastIndexAny(name, "/~")+1:] // a pointer spells those two otherwise
	for before, after, found := bytes.Cut(types, timestampType); found; before, after, found = bytes.Cut(after, timestampType) {
		if bytes.HasSuffix(before, name) {
			return true
		}
	}
	return false
}

var timestampType = []byte(`":"timestamp"`)
