package capacity

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
)

const tick = 50 * time.Millisecond

// simulation is a drop-head queue on RabbitMQ 4.3 with its other users and its late statistics. Messages are their sizes.
type simulation struct {
	random *rand.Rand
	queue  mgmt.Queue
	now    time.Time
	ticks  int

	ready, held, delayed []int64
	consumers            int
	prefetch             int64
	stalled              bool
	others               int // messages that others publish each tick
	size                 int64
	published            int

	reportEvery     int    // ticks
	phase           [3]int // of the queue's report, and of the collectors of counts and of bytes
	report, visible mgmt.Backlog
}

func newSimulation(seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		random: random, now: time.Unix(1e9, 0), queue: mgmt.Queue{Type: mgmt.Classic}, size: 10 + random.Int64N(1000),
		reportEvery: 100, phase: [3]int{random.IntN(100), random.IntN(100), random.IntN(100)},
	}
	length := 1 + random.Int64N(600)
	limits := random.IntN(3)
	if limits != 0 {
		s.queue.MaxLength = &length
	}
	if limits != 1 {
		s.queue.MaxLengthBytes = new(length * s.size)
	}
	if random.IntN(2) == 0 {
		s.queue.Type = mgmt.Quorum
		if random.IntN(3) == 0 {
			s.queue.DelayedRetry = &mgmt.DelayedRetry{Type: mgmt.DelayAll}
		}
	}
	if random.IntN(4) == 0 {
		s.reportEvery = 300
	}
	if random.IntN(2) == 0 {
		s.consumers, s.prefetch = 1, []int64{mgmt.NoPrefetchLimit, 1, 20, 500}[random.IntN(4)]
	}
	if length > 100 && random.IntN(3) == 0 {
		s.others = 1
	}
	// The statistics show a past in which the queue had as many messages as now, but small ones.
	before := random.Int64N(length)
	for range before {
		s.publish(1)
	}
	for range 2 * s.reportEvery {
		s.step()
	}
	s.ready, s.held, s.delayed = nil, nil, nil
	for range before {
		s.publish(s.size)
	}
	return s
}

func weigh(lists ...[]int64) (total amount) {
	for _, list := range lists {
		for _, size := range list {
			total = total.plus(amount{1, size})
		}
	}
	return total
}

func (s *simulation) exceeds(a amount) bool {
	return s.queue.MaxLength != nil && a.messages > *s.queue.MaxLength || s.queue.MaxLengthBytes != nil && a.bytes > *s.queue.MaxLengthBytes
}

func (s *simulation) present() amount { return weigh(s.ready, s.held, s.delayed) }

func (s *simulation) publish(size int64) {
	s.ready = append(s.ready, size)
	s.published++
	s.deliver()
}

func (s *simulation) deliver() {
	for s.consumers > 0 && len(s.ready) > 0 && int64(len(s.held)) != s.prefetch {
		s.held, s.ready = append(s.held, s.ready[0]), s.ready[1:]
	}
}

func (s *simulation) step() {
	s.now, s.ticks = s.now.Add(tick), s.ticks+1
	for range s.others {
		s.publish(s.size)
	}
	switch s.random.IntN(100) {
	case 0:
		s.stalled = !s.stalled
	case 1: // The consumer gives back all that it holds.
		if s.queue.DelayedRetry != nil {
			s.delayed, s.held = append(s.delayed, s.held...), nil
		} else {
			s.ready, s.held = append(s.held, s.ready...), nil
		}
	case 2:
		s.ready, s.delayed = append(s.delayed, s.ready...), nil
	}
	if !s.stalled {
		s.held = s.held[min(len(s.held), s.random.IntN(10)):]
	}
	s.deliver()
	s.collectStatistics()
}

func (s *simulation) collectStatistics() {
	if s.ticks%s.reportEvery == s.phase[0] {
		present := s.present()
		s.report = mgmt.Backlog{
			Sample: int64(s.ticks + 1), Messages: present.messages, Ready: int64(len(s.ready)), Unacknowledged: int64(len(s.held)),
			Bytes: present.bytes, Consumers: s.consumers, PublishRate: float64(s.published) / (float64(s.reportEvery) * tick.Seconds()),
		}
		if s.consumers > 0 {
			s.report.Prefetch = []int64{s.prefetch}
		}
		s.published = 0
	}
	if s.ticks%100 == s.phase[1] {
		bytes := s.visible.Bytes
		s.visible = s.report
		s.visible.Bytes = bytes
	}
	if s.ticks%100 == s.phase[2] {
		s.visible.Bytes = s.report.Bytes
	}
}

func (s *simulation) reading() reading {
	now := reading{at: s.now, ready: int64(len(s.ready)), consumers: s.consumers, statistics: new(s.visible)}
	if s.queue.Type == mgmt.Classic {
		now.total = new(s.present().messages)
	}
	return now
}

// fill sends for a minute whatever the model lets through, and gives the number sent and the last verdict.
func (s *simulation) fill(t *testing.T) (sent int, verdict Verdict) {
	r := room{queue: &s.queue, from43: true, offered: s.size}
	for i := range int(time.Minute / tick) {
		s.step()
		if i%2 == 0 {
			r.observe(s.reading())
		}
		for range 50 {
			verdict = r.verdict(amount{1, s.size})
			if verdict != Fits {
				break
			}
			r.add(s.size)
			s.publish(s.size)
			sent++
			if s.exceeds(s.present()) {
				t.Fatalf("after %v the queue has %+v, where the model allowed for %+v; %d consumers with prefetch %d, %d others, %+v",
					time.Duration(i)*tick, s.present(), r.most, s.consumers, s.prefetch, s.others, s.queue)
			}
		}
	}
	return sent, verdict
}

func TestNoMessageIsSentThatCouldPushAnotherOutAndAQuietQueueIsFilledExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSimulation(seed)

			sent, verdict := s.fill(t)

			quiet := s.consumers == 0 && s.others == 0
			if quiet && (verdict != Full || !s.exceeds(s.present().plus(amount{1, s.size}))) {
				t.Errorf("a quiet queue was left at %+v with the verdict %d", s.present(), verdict)
			}
			if s.others == 0 && s.prefetch == 1 && s.queue.DelayedRetry == nil && s.present().messages == 0 && sent == 0 {
				t.Errorf("nothing was sent to a queue that its consumer has emptied")
			}
		})
	}
}

func TestDelayedMessagesFillAQueueThatCountsAsEmpty(t *testing.T) {
	t.Parallel()
	for delayed, want := range map[int64]Verdict{10: Full, 9: Fits} {
		queue := mgmt.Queue{Type: mgmt.Quorum, MaxLength: new(int64(10)), DelayedRetry: &mgmt.DelayedRetry{Type: mgmt.DelayAll}}
		r, start := room{queue: &queue, from43: true}, time.Now()
		for second := range int64(18) {
			statistics := mgmt.Backlog{Sample: 1 + second/5}
			if second >= 10 { // Until then the statistics are from before the messages failed.
				statistics.Messages = delayed
			}
			r.observe(reading{at: start.Add(time.Duration(second) * time.Second), statistics: &statistics})
			if got := r.verdict(amount{messages: 1}); second < 12 && got != Untold || second > 15 && got != want {
				t.Fatalf("with %d delayed, the verdict after %d s is %d", delayed, second, got)
			}
		}
	}
}

func TestAQueueWithAStalledConsumerIsFullWithoutASecondWait(t *testing.T) {
	t.Parallel()
	r, now := room{queue: &mgmt.Queue{Type: mgmt.Classic, MaxLengthBytes: new(int64(1000))}}, time.Now()
	observe := func(sample int64) {
		now = now.Add(time.Second)
		statistics := mgmt.Backlog{Sample: sample, Messages: 6, Unacknowledged: 6, Bytes: 600, Consumers: 1}
		r.observe(reading{at: now, ready: r.ready, consumers: 1, total: new(6 + r.ready), statistics: &statistics})
	}
	for second := range int64(20) {
		observe(1 + second/5)
	}
	for r.verdict(amount{1, 100}) == Fits {
		r.add(100)
	}
	observe(4)

	if got := r.verdict(amount{1, 100}); r.ready != 3 || got != Full {
		t.Errorf("after %d messages the verdict is %d, want Full after 3", r.ready, got)
	}
}

func TestASuccessorWithALargerPrefetchIsNotTakenForTheListedConsumer(t *testing.T) {
	t.Parallel()
	r, now := room{queue: &mgmt.Queue{Type: mgmt.Quorum, MaxLength: new(int64(1000))}}, time.Now()
	observe := func(ready int64, statistics *mgmt.Backlog) {
		now = now.Add(countAge)
		r.observe(reading{at: now, ready: ready, consumers: 1, statistics: statistics})
	}
	observe(800, &mgmt.Backlog{Prefetch: []int64{1}})

	observe(300, nil) // Either the consumer has finished 500, or its successor holds them.
	if r.most.messages < 801 {
		t.Errorf("an old list of consumers lowered the bound to %d", r.most.messages)
	}
	observe(300, &mgmt.Backlog{})
	if r.most.messages < 801 {
		t.Errorf("a consumer that is not listed yet lowered the bound to %d", r.most.messages)
	}
	observe(300, &mgmt.Backlog{Prefetch: []int64{20}})
	if r.most.messages != 320 {
		t.Errorf("with the consumer listed the bound is %d, want 320", r.most.messages)
	}
}

func TestHeadroomIsLeftOnlyWhileOthersPublish(t *testing.T) {
	t.Parallel()
	r, now := room{queue: &mgmt.Queue{RejectsPublish: true, MaxLength: new(int64(1000))}}, time.Now()
	freeAfter := func(wait time.Duration, ready int64) (free int64) {
		for end := now.Add(wait); now.Before(end); {
			now = now.Add(countAge)
			r.observe(reading{at: now, ready: ready})
		}
		for r.verdict(amount{messages: free + 1}) == Fits {
			free++
		}
		return free
	}
	for i, step := range []struct {
		wait        time.Duration
		ready, want int64
	}{
		{countAge, 100, 400},         // half the limit, since it is not yet known who else publishes
		{4 * countAge, 100, 900},     // nobody does
		{countAge, 200, 400},         // 100 came in half a second, so 400 may come in the next two
		{10 * time.Second, 200, 700}, // a tenth at least
		{historySpan, 200, 800},
	} {
		if free := freeAfter(step.wait, step.ready); free != step.want {
			t.Errorf("step %d: %d fit, want %d", i, free, step.want)
		}
	}
}
