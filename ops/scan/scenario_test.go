package scan

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/amqp10"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const sourceName, destinationName, backupName = "source", "destination", "backup"

// scenario is a modelled broker with a source queue, and what is known of each message that was put there.
type scenario struct {
	*modelBroker
	source  *modelQueue
	scanner *Scanner
	born    map[string]original
	walks   int
	// mixed says that the messages have different priorities.
	mixed bool
	// arrivals is how many more messages others will publish.
	arrivals int
	// oneInAMQP10 is how rare the messages are that need AMQP 1.0, or zero if there are none.
	oneInAMQP10 int
	// protocol is what the user says of them.
	protocol string
	// formerCount is the delivery count with which messages are dead-lettered to the source.
	formerCount int64
}

type original struct {
	checksum protocol.Checksum
	deadline time.Time
	amqp10   bool
}

func newScenario(seed uint64, major, minor int, settings mgmt.Queue) *scenario {
	b := &modelBroker{random: rand.New(rand.NewPCG(seed, 1)), major: major, minor: minor, speaksAMQP10: major >= 4, histories: map[string]history{}}
	settings.Name, settings.PoliciesKnown = sourceName, true
	s := &scenario{modelBroker: b, source: &modelQueue{Queue: settings, broker: b}, scanner: New(1000, 1<<30), born: map[string]original{}}
	b.queues = map[string]*modelQueue{
		sourceName: s.source, destinationName: {Queue: mgmt.Queue{Name: destinationName, Type: mgmt.Classic}, broker: b},
		backupName: {Queue: mgmt.Queue{Name: backupName, Type: mgmt.Classic}, broker: b},
	}
	return s
}

// publish adds the next numbered message to the source.
func (s *scenario) publish(priority uint8, headers ...string) {
	id := strconv.Itoa(len(s.born))
	delivery := amqp.Delivery{
		Exchange: "dlx", RoutingKey: "key", MessageId: id, Priority: priority, DeliveryMode: amqp.Persistent, Body: []byte(id),
		Headers: amqp.Table{"x-death": []any{amqp.Table{"queue": "work", "reason": "rejected"}}, "x-first-death-queue": "work"},
	}
	for _, name := range headers {
		delivery.Headers[name] = true
	}
	born := original{amqp10: s.oneInAMQP10 > 0 && delivery.Headers[oversize] == nil && s.chance(s.oneInAMQP10)}
	if !born.amqp10 {
		delivery.Headers[tableHeader] = amqp.Table{}
	} else if s.chance(30) {
		delivery.Headers[uuidHeader] = true
	}
	born.checksum = message.Received(delivery, sourceName).Checksum()
	if born.amqp10 {
		broker.AddEnvelope(delivery.Headers, amqp10.Envelope{})
	}
	if s.source.MessageTTL != nil {
		born.deadline = time.Now().Add(*s.source.MessageTTL)
	}
	if s.source.enqueue(delivery) {
		s.born[id] = born
		if fresh := s.source.fresh; len(fresh) > 0 {
			fresh[len(fresh)-1].formerCount = s.formerCount
		}
	}
}

func (s *scenario) fill(count int, priority uint8) {
	for range count {
		s.publish(priority)
	}
}

// walk runs a task on the source, and also returns the ids of the messages that it acted on.
func (s *scenario) walk(ctx context.Context, task Task) (counts protocol.Counts, acted []string, err error) {
	s.walks++
	task.Source, task.Protocol, task.Mark = s.source.Queue, s.protocol, fmt.Sprintf("%04d-walk", s.walks)
	if s.destinationIsFar {
		task.To = &destination.Link{}
	}
	if task.Act == nil {
		task.Act = func(context.Context, *message.Message) (Step, error) { return Step{}, nil }
	}
	task.Acted = func(m *message.Message) { acted = append(acted, m.MessageId) }
	alive, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.runAlone(alive)
	}()
	counts, err = s.scanner.run(ctx, s.modelBroker, s.modelBroker, task)
	stop()
	<-stopped
	return counts, acted, err
}

func deleteTask(selection Selection) Task {
	return Task{
		Selection: selection, Changes: true, Removes: true, Rotation: RotateWhenSpent,
		Act: func(context.Context, *message.Message) (Step, error) { return Step{Remove: true}, nil },
	}
}

func forwardTask(selection Selection, removes bool) Task {
	return Task{
		Selection: selection, Changes: true, Copies: true, Removes: removes, Rotation: RotateWhenSpent,
		Act: func(_ context.Context, m *message.Message) (Step, error) {
			if m.Headers[oversize] != nil {
				return Step{Skip: protocol.SkippedUnpublishable}, nil
			}
			out := &broker.Message{Exchange: destinationName, Key: m.RoutingKey, Publishing: amqp.Publishing(m.Copy())}
			return Step{Remove: removes, Copy: out, Queues: []string{destinationName}}, nil
		},
	}
}

// withBackups makes a task back up what it removes.
func withBackups(task Task) Task {
	act := task.Act
	task.Copies, task.BackupQueue = true, backupName
	task.Act = func(ctx context.Context, m *message.Message) (Step, error) {
		step, err := act(ctx, m)
		step.Backup = &broker.Message{Exchange: backupName, Key: m.RoutingKey, Publishing: amqp.Publishing(m.Copy())}
		return step, err
	}
	return task
}

func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

func where(accepts func(n int) bool) Selection {
	return Selection{Where: func(m *message.Message) (bool, error) { return accepts(number(m.MessageId)), nil }}
}

// slowPace lets one copy go in each interval.
type slowPace struct {
	interval time.Duration
	next     time.Time
}

func (p *slowPace) Delay(context.Context, *broker.Message, []string, func()) (time.Duration, error) {
	return max(time.Until(p.next), 0), nil
}
func (p *slowPace) Sent(*broker.Message, []string) { p.next = time.Now().Add(p.interval) }
func (p *slowPace) Ahead() int                     { return 3 }

func (s *scenario) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

func oneOf[T any](s *rand.Rand, choices ...T) T { return choices[s.IntN(len(choices))] }

// allowsSample reports whether a queue is one in which AMQP 1.0 messages are promised to stay whole. calm says that nobody
// else uses it and a walk can hold it all. Otherwise a message may have to be drawn more often than a limit of 4 allows.
func allowsSample(q *modelQueue, calm bool) bool {
	return !q.AutoDelete && q.DelayedRetry == nil && (q.DeliveryLimit == nil || *q.DeliveryLimit > 4 || *q.DeliveryLimit == 4 && calm)
}

// randomScenario has a queue of any type, version and settings, which others may be using.
func randomScenario(seed uint64) *scenario {
	choose := rand.New(rand.NewPCG(seed, 2))
	version := oneOf(choose, [2]int{3, 13}, [2]int{4, 2}, [2]int{4, 2}, [2]int{4, 3})
	s := newScenario(seed, version[0], version[1], mgmt.Queue{Type: oneOf(choose, mgmt.Classic, mgmt.Quorum, mgmt.Quorum)})
	q, depth := s.source, choose.IntN(70)
	s.scanner = New(oneOf(choose, 8, 20, 1000), oneOf[int64](choose, 3_000, 1<<30, 1<<30))
	s.scanner.MaxPacedHold = 100 * time.Millisecond
	if !q.quorum() {
		q.MaxPriority, q.AutoDelete = oneOf(choose, 0, 9), s.chance(6)
	} else if !s.chance(5) {
		q.DeliveryLimit = new(oneOf[int64](choose, 0, 1, 2, 3, 4, 20))
	}
	if q.quorum() && s.chance(6) {
		q.DelayedRetry = &mgmt.DelayedRetry{Type: oneOf(choose, mgmt.DelayAll, mgmt.DelayFailed, mgmt.DelayReturned), Min: time.Second, Max: 2 * time.Second}
	}
	if s.chance(4) {
		q.MaxLength, q.RejectsPublish = new(int64(depth+oneOf(choose, 0, 1, 10))), s.chance(2)
	}
	if s.chance(5) {
		q.MessageTTL = new(oneOf(choose, 300*time.Millisecond, 10*time.Second, time.Hour))
	}
	if s.chance(3) {
		s.scanner.budget = newBudget(amount{1000, 1 << 30})
	}
	s.speaksAMQP10 = s.speaksAMQP10 && !s.chance(10)
	if s.chance(5) {
		q.otherConsumers = 1
	}
	s.arrivals = oneOf(choose, 0, 0, 0, 30)
	calm := s.scanner.budget.each == amount{1000, 1 << 30} && s.arrivals+q.otherConsumers == 0
	if s.speaksAMQP10 && allowsSample(q, calm) {
		s.oneInAMQP10 = oneOf(choose, 0, 0, 0, 1, 3, 20)
	}
	if q.quorum() && s.AtLeast(4, 0) && s.chance(4) {
		s.formerCount = 1
	}
	s.mixed, s.readOnly = s.chance(2), s.chance(15)
	priority := func() uint8 {
		if s.mixed {
			return oneOf[uint8](s.random, 0, 2, 7)
		}
		return 0
	}
	for range depth {
		if s.chance(60) {
			s.publish(priority(), oversize)
		} else {
			s.publish(priority())
		}
	}
	// A sample alone is not promised to find them where others use the queue, or a walk cannot hold it all.
	if s.oneInAMQP10 > 0 && !calm {
		s.protocol = protocol.ProtocolAMQP10
	}
	s.destinationIsFar = seed%3 == 0
	s.others = func() {
		if s.arrivals > 0 && s.chance(10) {
			s.arrivals--
			s.publish(priority())
		}
		if q.otherConsumers > 0 && q.ready() > 0 && s.chance(40) {
			s.lose(q.pop(), consumed)
		}
	}
	return s
}
