package scan

import (
	"context"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
)

// modelSubscriber is a channel that consumes, or an AMQP 1.0 link. Deliveries and acks take time, and a close loses the acks under way.
type modelSubscriber struct {
	*modelQueue
	inbox      *inbox
	credit     int
	consuming  bool
	closed     bool
	overAMQP10 bool

	lastTag   uint64
	unacked   []handedOut
	toClient  []amqp.Delivery
	toBroker  []ack
	inboxOpen bool
}

type handedOut struct {
	tag uint64
	*stored
}

func (b *modelBroker) subscribe(to subscription, inbox *inbox) (subscriber, error) {
	defer b.step()()
	if err := b.readerErr(); err != nil {
		return nil, err
	}
	q := b.queues[to.queue]
	s := &modelSubscriber{modelQueue: q, inbox: inbox, credit: to.prefetch, consuming: true, inboxOpen: true, overAMQP10: to.overAMQP10}
	q.subscribers = append(q.subscribers, s)
	if to.noConsumer {
		s.handOut()
		s.deliver(always)
		s.stop()
	}
	return s, nil
}

func (s *modelSubscriber) handOut() {
	for s.age(); s.consuming && s.credit > 0 && s.ready() > 0; s.age() {
		m := s.pop()
		s.credit--
		s.lastTag++
		s.broker.deliveries++
		s.unacked, s.toClient = append(s.unacked, handedOut{s.lastTag, m}), append(s.toClient, s.delivery(m, s.lastTag))
	}
}

func (s *modelSubscriber) deliver(more func() bool) {
	for len(s.toClient) > 0 && more() {
		delivery := s.toClient[0]
		s.toClient = s.toClient[1:]
		envelope := takeEnvelope(delivery.Headers)
		switch breaks := delivery.Headers[uuidHeader] != nil; {
		case s.overAMQP10:
			delete(delivery.Headers, tableHeader)
			s.inbox.add(message.ReceivedAMQP10(amqp10.Message{View: delivery, Envelope: envelope, BreaksAMQP091: breaks}, s.Name))
		case breaks:
			s.broker.unreadable, s.broker.everUnreadable = true, true
			s.broker.cutReader()
		default:
			s.inbox.put(delivery)
		}
	}
}

// takeEnvelope removes a message's AMQP 1.0 parts, which the model stores among the headers as a copy carries them.
func takeEnvelope(headers amqp.Table) amqp10.Envelope {
	for name, value := range headers {
		if envelope, ok := value.(amqp10.Envelope); ok {
			delete(headers, name)
			return envelope
		}
	}
	return nil
}

func (s *modelSubscriber) receiveAcks(more func() bool) {
	for len(s.toBroker) > 0 && more() {
		a, before := s.toBroker[0], len(s.unacked)
		s.toBroker = s.toBroker[1:]
		if !slices.ContainsFunc(s.unacked, func(h handedOut) bool { return h.tag == a.tag }) {
			panic("acknowledged an unknown delivery")
		}
		s.unacked = slices.DeleteFunc(s.unacked, func(h handedOut) bool { return h.tag == a.tag || a.multiple && h.tag < a.tag })
		s.credit += before - len(s.unacked)
	}
}

func (s *modelSubscriber) advance(more func() bool) {
	s.receiveAcks(more)
	s.handOut()
	if !s.quorum() || !s.broker.suffers(replicaBehind) {
		s.deliver(more)
	}
}

func (s *modelSubscriber) stop() {
	s.consuming, s.toClient = false, nil
	if s.inboxOpen {
		s.inboxOpen = false
		s.inbox.close()
	}
}

func (s *modelSubscriber) end(nacked bool) {
	s.stop()
	s.closed, s.toBroker = true, nil
	for _, h := range s.unacked {
		s.takeBack(h.stored, nacked)
	}
	s.unacked = nil
	s.subscribers = slices.DeleteFunc(s.subscribers, func(other *modelSubscriber) bool { return other == s })
}

func (s *modelSubscriber) failure() error {
	if s.closed {
		return errCut
	}
	return nil
}

func (s *modelSubscriber) count() (amqp.Queue, error) {
	defer s.broker.step()()
	s.advance(always)
	return s.broker.count(s.modelQueue)
}

func (s *modelSubscriber) ack(acks []ack) error {
	defer s.broker.step()()
	if !s.closed {
		s.toBroker = append(s.toBroker, acks...)
	}
	return s.failure()
}

func (s *modelSubscriber) cancel(wait bool) error {
	defer s.broker.step()()
	if wait {
		s.advance(always)
	}
	s.stop()
	return s.failure()
}

func (s *modelSubscriber) prepareCommit() {}

func (s *modelSubscriber) commit(acks []ack) error {
	if err := s.ack(acks); err != nil {
		return err
	}
	defer s.broker.step()()
	s.receiveAcks(always)
	return s.failure()
}

func (s *modelSubscriber) close(free bool) error {
	defer s.broker.step()()
	if free && s.consuming && !s.overAMQP10 {
		panic("a nack with a live consumer brings the messages straight back")
	}
	if s.overAMQP10 && s.broker.losesDetach && len(s.unacked) > 0 {
		s.stop()
		s.closed, s.broker.struck = true, true
		return errCut
	}
	s.end(free || s.overAMQP10)
	return nil
}

func (s *modelSubscriber) err() error {
	s.broker.Lock()
	defer s.broker.Unlock()
	return s.failure()
}

// modelPublisher stores a message at one step and confirms it at a later one. Its Exchange is the queue's name.
type modelPublisher struct {
	*modelBroker
	pending []*modelReceipt
	broken  bool
	far     bool
}

type modelReceipt struct {
	token   *entry
	message broker.Message
	arrived bool
	verdict broker.Outcome // what the broker will say
	outcome broker.Outcome
	known   chan struct{}
	told    bool
}

func (b *modelBroker) publisher(_ context.Context, elsewhere *destination.Link) (publisher, error) {
	if err := b.request(); err != nil {
		return nil, err
	}
	defer b.step()()
	p := &modelPublisher{modelBroker: b, far: elsewhere != nil}
	p.broken = b.suffers(crash) || p.far && b.suffers(farDown)
	b.publishers = append(b.publishers, p)
	return p, nil
}

func (r *modelReceipt) tell(outcome broker.Outcome) {
	if !r.told {
		r.told, r.outcome = true, outcome
		close(r.known)
	}
}

func (p *modelPublisher) advance(more func() bool) {
	for _, r := range p.pending {
		switch {
		case r.told:
		case !more():
			return
		case r.arrived:
			r.tell(r.verdict)
		default:
			r.arrived, r.verdict = true, p.store(r.message)
		}
	}
}

func (p *modelPublisher) store(m broker.Message) broker.Outcome {
	q := p.queues[m.Exchange]
	switch {
	case q == nil || p.far != (p.destinationIsFar && q.Name == destinationName):
		return broker.Returned
	case !q.enqueue(amqp.Delivery{
		Exchange: p.names().To(q.Name), RoutingKey: m.Key, Headers: m.Headers, Priority: m.Priority, Expiration: m.Expiration,
		DeliveryMode: m.DeliveryMode, MessageId: m.MessageId, Body: m.Body,
	}):
		return broker.Rejected
	}
	return broker.Confirmed
}

func (p *modelPublisher) cut() {
	p.broken = true
	for _, r := range p.pending {
		r.tell(broker.Unknown)
	}
}

func (p *modelPublisher) Publish(_ context.Context, m broker.Message, token *entry) error {
	defer p.step()()
	if p.broken {
		return errCut
	}
	p.pending = append(p.pending, &modelReceipt{token: token, message: m, known: make(chan struct{})})
	return nil
}

func (p *modelPublisher) Next() (*entry, broker.Outcome, bool) {
	p.Lock()
	defer p.Unlock()
	if len(p.pending) == 0 || !p.pending[0].told {
		return nil, broker.Unknown, false
	}
	r := p.pending[0]
	p.pending = p.pending[1:]
	return r.token, r.outcome, true
}

func (p *modelPublisher) Wait(context.Context) (*entry, broker.Outcome, error) {
	<-p.Ready()
	token, outcome, _ := p.Next()
	return token, outcome, nil
}

func (p *modelPublisher) Ready() <-chan struct{} {
	p.Lock()
	defer p.Unlock()
	if len(p.pending) == 0 {
		return nil
	}
	return p.pending[0].known
}

func (p *modelPublisher) Pending() int {
	p.Lock()
	defer p.Unlock()
	return len(p.pending)
}

func (p *modelPublisher) Broken() bool {
	defer p.step()()
	return p.broken
}

func (p *modelPublisher) Close() {
	defer p.step()()
	p.cut()
}

func (p *modelPublisher) Full() bool { return p.Pending() >= 8 }
func (p *modelPublisher) Flush()     {}
func (p *modelPublisher) Err() error { return errCut }
