package scan

import (
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// admit refuses, before the first delivery, a walk that could lose a message and a look that is not free.
// It goes by the queue's settings and state alone, so every replica decides alike.
func (w *walk) admit(state amqp.Queue) error {
	s := &w.source
	if w.ReadOnly != nil && w.Rotation != RotateNever {
		return w.ReadOnly
	}
	if s.Type != mgmt.Quorum {
		return nil
	}
	if s.SingleActiveConsumer && state.Consumers > 0 {
		return protocol.Errorf(protocol.CodeUnsupportedQueue,
			"quorum queue %q delivers only to its single active consumer", s.Name).WithHint("stop its consumers first")
	}
	if w.Force {
		return nil
	}
	if s.PoliciesKnown && s.DeliveryLimit != nil && *s.DeliveryLimit == 0 {
		return w.notFree("its delivery limit is 0, so a crash or a lost connection would drop every message that is being read")
	}
	if state.Messages == 0 {
		return nil
	}
	if !w.Changes && state.Consumers > 0 && s.hidesReleased() {
		return protocol.Errorf(protocol.CodeUnsupportedQueue,
			"looking at quorum queue %q is not free: its delayed retry would keep each message that was looked at from its consumers for up to %v",
			s.Name, s.DelayedRetry.Max).
			WithHint("add `force` to look all the same, or set the queue's delayed-retry-type to failed").UnlessForced()
	}
	if !s.releaseCounts {
		return nil
	}
	if !w.Changes {
		if err := w.admitRotatingLook(state); err != nil {
			return err
		}
	}
	err := w.ReadOnly
	if err == nil {
		err = w.home.checkRotation(w.ctx, s.Name)
	}
	if errors.Is(err, protocol.CodeForbidden) {
		return w.notFree("each read uses up one of a message's limited deliveries, and this login may not republish the message " +
			"to make up for that, so repeated reads would drop it (" + err.Error() + ")")
	}
	return err
}

// admitRotatingLook refuses a look at a queue in use, whose applications could notice a rotation.
func (w *walk) admitRotatingLook(state amqp.Queue) error {
	const uses = "each look uses up one of a message's limited deliveries, or republishes it to make up for that, "
	switch s := &w.source; {
	case state.Consumers > 0:
		return w.notFree(uses + "and the queue's consumers would get fewer retries and another order")
	case s.MessageTTL != nil && s.DeadLetterExchange != nil:
		return w.notFree(uses + "and a republished message would be dead-lettered late and with its retry count reset")
	}
	// A queue that drops its head always has room: a copy takes what its original left when it was delivered.
	if !w.source.RejectsPublish {
		return nil
	}
	spare, err := w.home.spare(w.ctx, &w.source.Queue)
	if err == nil && spare.Shortage != "" {
		return w.notFree(uses + "and there is no room for that: " + spare.Shortage)
	}
	return err
}

func (w *walk) notFree(cost string) error {
	mend := "to make reading free, give the queue a delivery-limit policy of -1, and no x-delivery-limit argument"
	switch {
	case w.source.nackIsFree:
		mend = "to make reading free, raise the queue's delivery-limit policy or x-delivery-limit argument"
	case w.source.dropsCycles:
		mend = "to make reading free, remove the queue's delivery-limit policy and x-delivery-limit argument"
	}
	return protocol.Errorf(protocol.CodeUnsupportedQueue, "reading quorum queue %q is not free: %s", w.source.Name, cost).
		WithHint("add `force` to accept that; %s", mend).UnlessForced()
}
