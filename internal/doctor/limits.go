package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/ops/mgmt"
)

// endless is a length that no queue reaches. It stands for none in an operator policy, which may not be empty.
const endless = 1_000_000_000_000_000

// limit is a setting by which a queue discards messages.
type limit struct {
	key    string // as a policy spells it
	effect string
	// rejects is set if the queue refuses new messages, which no dead-letter exchange of its own can catch.
	rejects bool
}

// nearlyFull is the share of a rejecting limit from which it is reported. Below that it is a sound way to bound a queue.
const nearlyFull = 0.9

// droppingLimits are those by which a queue discards messages that it has taken.
func droppingLimits(queue *mgmt.DefinedQueue) []limit {
	var limits []limit
	add := func(key, format string, value any) {
		limits = append(limits, limit{key: key, effect: fmt.Sprintf(format, value)})
	}
	if queue.DeliveryLimit != nil {
		add("delivery-limit", "its delivery limit drops a message that other clients, such as the management UI, read and give back more than %d times", *queue.DeliveryLimit)
	}
	if queue.MessageTTL != nil {
		add("message-ttl", "its message TTL drops each after %v", display.Duration(*queue.MessageTTL))
	}
	if queue.DropsHead() && queue.MaxLength != nil && *queue.MaxLength < endless {
		add("max-length", "its drop-head length limit drops the oldest beyond %d messages", *queue.MaxLength)
	}
	if queue.DropsHead() && queue.MaxLengthBytes != nil {
		add("max-length-bytes", "its drop-head length limit drops the oldest beyond %d bytes", *queue.MaxLengthBytes)
	}
	if queue.Expires != nil {
		add("expires", "it is deleted with all that it holds after %v without use", display.Duration(*queue.Expires))
	}
	return limits
}

// rejectingLimits are the length limits that a reject-publish queue has nearly reached. RabbitMQ discards
// a dead letter that such a queue refuses, unless the queue that it comes from dead-letters at least once.
func (v *survey) rejectingLimits(ctx context.Context, queue *mgmt.DefinedQueue) []limit {
	losers := v.atMostOnceSources(queue)
	if !queue.RejectsPublish || losers == nil || queue.MaxLength == nil && queue.MaxLengthBytes == nil {
		return nil
	}
	// The statistics may be late or off, and the count may be forbidden, so each stands in for the other.
	backlog, _ := v.management.Backlog(ctx, queue.Vhost, queue.Name)
	if state, counted := v.count(queue); counted {
		backlog.Ready = int64(state.Messages)
	}
	var limits []limit
	check := func(key string, used int64, most *int64, unit string) {
		if most != nil && float64(used) >= nearlyFull*float64(*most) {
			limits = append(limits, limit{key: key, rejects: true, effect: fmt.Sprintf(
				"it holds %d of at most %d %s, and beyond that its reject-publish limit discards the dead letters of %s", used, *most, unit, someOf(losers))})
		}
	}
	check("max-length", backlog.Ready, queue.MaxLength, "messages")
	check("max-length-bytes", backlog.ReadyBytes, queue.MaxLengthBytes, "bytes")
	return limits
}

// explainLimits gives one finding for all of a queue's limits, since only one policy can apply to it.
func (v *survey) explainLimits(queue *mgmt.DefinedQueue, limits []limit) Finding {
	policy, operator := with(queue.Policy.Definition), with(queue.OperatorPolicy.Definition)
	var causes, mends []string
	needsOverflow := false
	for _, l := range limits {
		// From RabbitMQ 4.0 on, a negative delivery limit is none.
		argument := queue.Arguments["x-"+l.key]
		fromArgument := argument != nil && (v.conn.Major() < 4 || !strings.HasPrefix(string(argument), "-"))
		causes = append(causes, fmt.Sprintf("%s (%s)", l.effect, setBy(queue, l.key, fromArgument)))
		delete(policy, l.key)
		delete(operator, l.key)
		switch {
		// No policy helps against an expiry or a refusal, nor against arguments that send dead letters back to the queue.
		case fromArgument && (l.key == "expires" || l.rejects || queue.Arguments["x-dead-letter-exchange"] != nil):
			mends = append(mends, "move its messages out and declare it again without x-"+l.key)
		case fromArgument:
			needsOverflow = true
		case l.key == "delivery-limit" && v.conn.Major() >= 4:
			policy = with(policy, l.key, -1)
		}
	}

	var commands []Command
	if needsOverflow {
		overflow := derivedName(queue.Name, ".overflow")
		mends = append(mends, fmt.Sprintf("an argument cannot be changed, so have what it drops go to queue %q", overflow))
		commands = v.declaration(overflow).commands()
		policy = with(policy, "dead-letter-exchange", "", "dead-letter-routing-key", overflow)
	}
	if !sameValues(policy, queue.Policy.Definition) {
		if len(policy) == 0 { // A policy may not be empty, and without a length limit this key has no effect.
			policy = with(policy, "overflow", "reject-publish")
		}
		mends = append(mends, describePolicy("a policy", queue.Policy))
		commands = append(commands, ownPolicy("set_policy", queue, queue.Policy, policy))
	}
	if !sameValues(operator, queue.OperatorPolicy.Definition) {
		if len(operator) == 0 {
			operator = with(operator, "max-length", endless)
		}
		mends = append(mends, describePolicy("an operator policy", queue.OperatorPolicy))
		commands = append(commands, ownPolicy("set_operator_policy", queue, queue.OperatorPolicy, operator))
	}
	return Finding{
		Check: deadLettersCheck, Level: Warning, Queue: queue.Name, Mend: strings.Join(mends, "; "), Commands: commands,
		Message: fmt.Sprintf("dead-letter queue %q can lose messages: %s", queue.Name, strings.Join(causes, "; ")),
	}
}

func setBy(queue *mgmt.DefinedQueue, key string, fromArgument bool) string {
	var places []string
	if fromArgument {
		places = append(places, "the argument x-"+key)
	}
	if queue.Policy.Definition[key] != nil {
		places = append(places, fmt.Sprintf("policy %q", queue.Policy.Name))
	}
	if queue.OperatorPolicy.Definition[key] != nil {
		places = append(places, fmt.Sprintf("operator policy %q", queue.OperatorPolicy.Name))
	}
	if places == nil {
		return "RabbitMQ's default"
	}
	return "set by " + strings.Join(places, " and ")
}

func describePolicy(kind string, replaced mgmt.Policy) string {
	if replaced.Name == "" {
		return "give the queue " + kind + " of its own"
	}
	return fmt.Sprintf("give the queue %s of its own, which keeps the other keys of %q", kind, replaced.Name)
}

func sameValues(a, b mgmt.Values) bool {
	return maps.EqualFunc(a, b, func(x, y json.RawMessage) bool { return bytes.Equal(x, y) })
}
