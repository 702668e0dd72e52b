package route

import (
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// exchange is an exchange with its bindings, indexed as its type needs.
type exchange struct {
	protocol.Exchange
	bindings []*protocol.Binding
	byKey    map[string][]*protocol.Binding
	topics   topicNode
}

func newExchange(definition protocol.Exchange, bindings []protocol.Binding) *exchange {
	x := &exchange{Exchange: definition, byKey: map[string][]*protocol.Binding{}}
	for i := range bindings {
		binding := &bindings[i]
		x.bindings = append(x.bindings, binding)
		switch x.Type {
		case amqp.ExchangeDirect:
			x.byKey[binding.RoutingKey] = append(x.byKey[binding.RoutingKey], binding)
		case amqp.ExchangeTopic:
			x.topics.add(binding)
		}
	}
	return x
}

func (x *exchange) builtIn() bool {
	switch x.Type {
	case amqp.ExchangeDirect, amqp.ExchangeFanout, amqp.ExchangeTopic, amqp.ExchangeHeaders:
		return true
	}
	return false
}

// match gives the bindings that m follows, and those that it may follow. Callers must not change either.
func (x *exchange) match(m message) (sure, possible []*protocol.Binding) {
	switch {
	case x.Type == amqp.ExchangeFanout:
		sure = x.bindings
	case x.Type == amqp.ExchangeDirect && m.keys != nil:
		for _, key := range m.keys {
			sure = append(sure, x.byKey[key]...)
		}
	case x.Type == amqp.ExchangeTopic && m.keys != nil:
		for _, key := range m.keys {
			sure = append(sure, x.topics.match(key)...)
		}
	case x.Type == amqp.ExchangeHeaders && !m.anyHeaders:
		for _, binding := range x.bindings {
			switch matchHeaders(binding.Arguments, m.headers) {
			case yes:
				sure = append(sure, binding)
			case maybe:
				possible = append(possible, binding)
			case no:
			}
		}
	default:
		possible = x.bindings
	}
	return sure, possible
}
