package ship

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// Settings are read with envconfig, under the prefix WARRENER.
type Settings struct {
	RedisURL         string        `split_words:"true" desc:"Redis to ship from: redis://, rediss:// or unix://, with ?master_name= for Sentinel. Unset turns shipping off."`
	RedisURLFile     string        `split_words:"true" desc:"A file that holds WARRENER_REDIS_URL."`
	RedisCaFile      string        `split_words:"true" desc:"PEM certificates to trust for rediss, in place of the system's."`
	ShipQueues       string        `split_words:"true" desc:"Names, separated by commas. The list queue:NAME goes to the queue NAME."`
	ShipExchange     string        `split_words:"true" desc:"Exchange to ship through. Default warrener.ship, with the prefix of WARRENER_NAME."`
	ShipExchangeType string        `split_words:"true" default:"topic" desc:"Type of that exchange: topic, direct, fanout or headers."`
	ShipFormat       string        `split_words:"true" default:"item" desc:"item: one message an item. lines: several items joined by newlines."`
	ShipChunk        int           `split_words:"true" default:"100" desc:"Most items in a message of the lines format; 2000 at most."`
	SMTPUrl          string        `split_words:"true" desc:"Mail server for news of failing transports: smtp:// or smtps://, with a login if it needs one."`
	SMTPUrlFile      string        `split_words:"true" desc:"A file that holds WARRENER_SMTP_URL."`
	MailFrom         string        `split_words:"true" desc:"Sender of those mails."`
	MailTo           string        `split_words:"true" desc:"Their recipients, separated by commas."`
	MailAfter        time.Duration `split_words:"true" default:"1m" desc:"How long a transport fails before a mail is sent."`
}

// address says where one list's items go, and in what form.
type address struct {
	queue        string
	exchangeType string
	chunk        int            // most items in a message
	envelope     broker.Message // all of a message but its body
}

func (s Settings) address(names protocol.Names, host, queue string) (address, error) {
	exchange := cmp.Or(strings.TrimSpace(s.ShipExchange), string(names)+".ship")
	tag := fmt.Sprintf("%s-%s#0", names, queue)
	a := address{queue: queue, exchangeType: keyword(s.ShipExchangeType, amqp.ExchangeTopic), chunk: 1}
	a.envelope = broker.Message{Exchange: exchange, Key: routingKey(host, queue), Publishing: amqp.Publishing{
		DeliveryMode: amqp.Persistent, AppId: tag, Headers: amqp.Table{"node": host, "queue": queue, "tag": tag},
	}}
	format := keyword(s.ShipFormat, "item")
	if format == "lines" {
		a.chunk = s.ShipChunk
	}
	switch {
	case format != "item" && format != "lines":
		return a, fmt.Errorf("WARRENER_SHIP_FORMAT is %q; it must be item or lines", s.ShipFormat)
	case a.chunk < 1 || a.chunk > maxInFlight:
		return a, fmt.Errorf("WARRENER_SHIP_CHUNK is %d; it must be from 1 to %d", a.chunk, maxInFlight)
	case !slices.Contains([]string{amqp.ExchangeTopic, amqp.ExchangeDirect, amqp.ExchangeFanout, amqp.ExchangeHeaders}, a.exchangeType):
		return a, fmt.Errorf("WARRENER_SHIP_EXCHANGE_TYPE is %q; it must be topic, direct, fanout or headers", s.ShipExchangeType)
	case names.OwnsExchange(exchange):
		return a, fmt.Errorf("WARRENER_SHIP_EXCHANGE: %q is one of the agent's own exchanges", exchange)
	case names.OwnsQueue(queue):
		return a, fmt.Errorf("WARRENER_SHIP_QUEUES: %q is one of the agent's own queues", queue)
	case strings.HasPrefix(queue, "amq."):
		return a, fmt.Errorf("WARRENER_SHIP_QUEUES: RabbitMQ reserves names such as %q", queue)
	}
	return a, cmp.Or(
		protocol.CheckName("WARRENER_SHIP_EXCHANGE", exchange),
		protocol.CheckName("WARRENER_SHIP_QUEUES: the routing key made of a name", a.envelope.Key),
		protocol.CheckName("WARRENER_SHIP_QUEUES: the app_id made of a name", tag))
}

// routingKey is also the binding key, where a wildcard would draw in other transports' items.
func routingKey(host, queue string) string {
	words := strings.Split(host+"."+queue+".log", ".")
	for i, word := range words {
		if word == "*" || word == "#" {
			words[i] = fmt.Sprintf("%%%X", word)
		}
	}
	return strings.Join(words, ".")
}

func keyword(value, fallback string) string {
	return cmp.Or(strings.ToLower(strings.TrimSpace(value)), fallback)
}

// splitList returns the distinct entries between commas and line breaks.
func splitList(text string) []string {
	var entries []string
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",\r\n\uFEFF", r) }) {
		entry = strings.TrimSpace(entry)
		if entry != "" && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// parseSecretURL has an error that quotes nothing. It also refuses a URL whose
// unescaped password was split, since a part would be shown as the address.
func parseSecretURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Opaque != "" || strings.Contains(text, "#") || strings.Contains(parsed.RawQuery, "@") ||
		parsed.Host != "" && strings.Contains(parsed.Path, "@") {
		return nil, errors.New("not a URL (percent-encode any of / ? # @ % and spaces in a password)")
	}
	return parsed, nil
}
