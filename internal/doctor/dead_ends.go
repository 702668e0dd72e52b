package doctor

import (
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
)

// deadEnd is a dead-letter exchange that takes some or all of a queue's dead letters to no queue.
type deadEnd struct {
	source   *mgmt.DefinedQueue
	exchange string
	keys     []string
	everyKey bool
}

func (v *survey) explainDeadEnd(end deadEnd) Finding {
	source := end.source
	kind, exists := v.exchangeTypes[end.exchange]
	cause := fmt.Sprintf("its dead-letter exchange %q routes the key %s to no queue", end.exchange, someOf(end.keys))
	switch {
	case !exists:
		cause = fmt.Sprintf("its dead-letter exchange %q does not exist", end.exchange)
	case end.everyKey:
		cause = fmt.Sprintf("its dead-letter exchange %q routes to no queue", end.exchange)
	}
	effect := "loses dead letters"
	if source.KeepsDeadLetters {
		effect = "fills up with dead letters that nobody can read"
	}
	finding := Finding{Check: deadLettersCheck, Level: Warning, Queue: source.Name, Message: fmt.Sprintf("queue %q %s: %s", source.Name, effect, cause)}

	// An exchange that takes every key gets one queue, however many queues dead-letter to it.
	target, keys := derivedName(source.Name, ".dlq"), end.keys
	fixedKey := source.DeadLetterRoutingKey
	var policy []Command
	switch {
	case end.exchange == "" && fixedKey != nil && *fixedKey == "":
		finding.Mend = "give the queue a dead-letter routing key that is the name of a queue"
		return finding
	case end.exchange == "" && fixedKey != nil:
		target = *fixedKey
	case end.exchange == "", end.everyKey && kind == amqp.ExchangeDirect:
		keys = []string{target}
		policy = []Command{ownPolicy("set_policy", source, source.Policy, with(source.Policy.Definition, "dead-letter-routing-key", target))}
	case !exists, end.everyKey, kind == amqp.ExchangeFanout, kind == amqp.ExchangeHeaders:
		target, keys = derivedName(end.exchange, ".dlq"), []string{"#"}
	}

	declare := v.declaration(target)
	finding.Mend = fmt.Sprintf("lead them to queue %q", target)
	if !exists {
		declare.exchange(end.exchange)
		finding.Mend += "; if an application declares that exchange too, give it the application's type in place of fanout"
	}
	if end.exchange != "" {
		declare.bind(end.exchange, target, keys)
	}
	finding.Commands = append(declare.commands(), policy...)
	return finding
}
