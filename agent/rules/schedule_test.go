package rules

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/watch"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// world is a dead-letter queue, a consumer and a rule, on a clock of its own and with no broker.
type world struct {
	t    *testing.T
	rule *config.Rule
	book *notebook
	now  time.Time
	read time.Time
	dlq  []amqp.Delivery
	// consume fails a message by returning what is dead-lettered, or handles it.
	consume func(amqp.Delivery) (dead amqp.Delivery, fails bool)
	done    map[string]int // by action
	last    *agenda
	deleted deletes
}

func newWorld(t *testing.T, rule config.Rule, retries ...time.Duration) *world {
	for _, wait := range retries {
		rule.Retry = append(rule.Retry, protocol.Duration(wait))
	}
	return &world{t: t, rule: &rule, book: newNotebook(), now: time.Unix(1_800_000_000, 0), done: map[string]int{}}
}

func (w *world) fail(d amqp.Delivery) {
	d.Headers = maps.Collect(maps.All(d.Headers))
	d.Headers["x-death"] = []any{amqp.Table{"queue": "work", "reason": "rejected", "count": int64(1), "time": w.now, "exchange": "", "routing-keys": []any{"work"}}}
	w.dlq = append(w.dlq, d)
}

// write goes through the stored form, as every change does.
func (w *world) write(c change) {
	for part := range c.parts() {
		entry, err := part.entry()
		if err != nil {
			w.t.Fatal(err)
		}
		w.book.Apply(entry, 0)
	}
}

// run makes a pass each minute.
func (w *world) run(minutes int) {
	for range minutes {
		w.now = w.now.Add(time.Minute)
		seen := make([]sighting, len(w.dlq))
		for i, d := range w.dlq {
			seen[i], w.dlq[i].Redelivered = sight(message.Received(d, "dlq"), "/", w.rule), true
		}
		messages, learned := w.book.recall(placeOf("/", "dlq"), seen, true, w.read, w.now)
		w.write(learned)
		w.last, w.read = agendaOf(w.rule, messages, "/", w.deleted, false, w.now), w.now
		queued := w.dlq
		w.dlq = nil
		for i, m := range messages {
			if !slices.ContainsFunc(actions, func(action string) bool { return slices.Contains(w.last.due[action], m) && w.act(action, m, queued[i]) }) {
				w.dlq = append(w.dlq, queued[i])
			}
		}
	}
}

func (w *world) act(action string, m known, d amqp.Delivery) bool {
	p := &pass{Rules: &Rules{book: w.book}, read: &reading{queue: watch.Queue{Vhost: "/", Name: "dlq"}, counts: protocol.Counts{Complete: true}}, at: placeOf("/", "dlq")}
	j := &job{pass: p, rule: w.rule, agenda: &agenda{due: map[string][]known{action: {m}}}, action: action, messages: []known{m}, began: w.now}
	w.write(j.intention())
	w.write(j.outcome(protocol.Counts{Removed: 1, Published: 1}, nil))
	w.deleted = j.agenda.later.Deletes
	w.done[action]++
	if action == protocol.ActionRequeue || w.rule.MoveTo == "work" {
		out := message.Received(d, "dlq").Copy()
		if action == protocol.ActionRequeue {
			out.Count(protocol.HeaderRequeueCount)
		}
		if dead, fails := w.consume(amqp.Delivery{Headers: out.Headers, MessageId: d.MessageId, Body: d.Body}); fails {
			w.fail(dead)
		}
	}
	return true
}

func (w *world) want(requeues, moves, deletes int) {
	w.t.Helper()
	if got := [...]int{w.done[actions[0]], w.done[actions[1]], w.done[actions[2]]}; got != [...]int{requeues, moves, deletes} {
		w.t.Errorf("requeues, moves and deletes: got %v, want %d, %d and %d", got, requeues, moves, deletes)
	}
}

func rejects(d amqp.Delivery) (amqp.Delivery, bool) { return d, true }
func handles(d amqp.Delivery) (amqp.Delivery, bool) { return d, false }

func dropsHeaders(d amqp.Delivery) (amqp.Delivery, bool) {
	d.Headers = nil
	return d, true
}

func TestEachMessageGetsItsRetriesAndNoMoreWhateverItsConsumerKeeps(t *testing.T) {
	serial := 0
	for name, c := range map[string]struct {
		message func(i int) amqp.Delivery
		consume func(amqp.Delivery) (amqp.Delivery, bool)
	}{
		"everything":              {func(i int) amqp.Delivery { return amqp.Delivery{Body: []byte{byte(i)}} }, rejects},
		"everything, of twins":    {func(int) amqp.Delivery { return amqp.Delivery{} }, rejects},
		"only the body":           {func(i int) amqp.Delivery { return amqp.Delivery{Body: []byte{byte(i)}} }, dropsHeaders},
		"only the body, of twins": {func(int) amqp.Delivery { return amqp.Delivery{} }, dropsHeaders},
		"the body, with a new id": {func(i int) amqp.Delivery { return amqp.Delivery{Body: []byte{byte(i)}} }, func(d amqp.Delivery) (amqp.Delivery, bool) {
			serial++
			return amqp.Delivery{Body: d.Body, MessageId: fmt.Sprint(serial)}, true
		}},
		"only an id header": {func(i int) amqp.Delivery { return amqp.Delivery{Headers: amqp.Table{"id": fmt.Sprint(i)}} }, func(d amqp.Delivery) (amqp.Delivery, bool) {
			serial++
			return amqp.Delivery{Headers: amqp.Table{"id": d.Headers["id"]}, Body: fmt.Append(nil, serial)}, true
		}},
		"the task's id, and the headers every other time": {func(i int) amqp.Delivery {
			return amqp.Delivery{Headers: amqp.Table{"task": "t", "id": fmt.Sprint(i), "retries": int32(0)}}
		}, func(d amqp.Delivery) (amqp.Delivery, bool) {
			if serial++; serial%2 == 0 {
				delete(d.Headers, protocol.HeaderRequeueCount)
				d.Body = fmt.Append(nil, serial)
			}
			return d, true
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, config.Rule{MoveTo: "parked"}, time.Minute, 5*time.Minute, 0)
			w.consume = c.consume
			for i := range 5 {
				w.fail(c.message(i))
				w.run(i % 2)
			}
			w.run(60)
			w.want(15, 5, 0)
		})
	}
}

func TestARetryWaitsFromTheLatestFailure(t *testing.T) {
	w := newWorld(t, config.Rule{Delete: true}, 10*time.Minute, time.Hour)
	w.consume = rejects
	w.fail(amqp.Delivery{})
	for _, step := range []struct{ minutes, requeues, deletes int }{{10, 0, 0}, {1, 1, 0}, {60, 1, 0}, {1, 2, 0}, {1, 2, 1}} {
		w.run(step.minutes)
		w.want(step.requeues, 0, step.deletes)
	}
}

func TestATimeOfFailureFromBeforeTheRetryIsNotBelieved(t *testing.T) {
	w := newWorld(t, config.Rule{}, 0, time.Hour)
	w.consume = func(d amqp.Delivery) (amqp.Delivery, bool) {
		stale := w.now.Add(-2 * time.Second)
		w.now = stale
		w.fail(d)
		w.now = stale.Add(time.Hour) // The consumer takes that long to fail.
		return d, false
	}
	w.fail(amqp.Delivery{})
	w.run(60)
	w.want(1, 0, 0)
}

func TestAHealedMessageCostsItsTwinNoRetryWhereConsumersKeepHeaders(t *testing.T) {
	w := newWorld(t, config.Rule{MoveTo: "parked"}, 0)
	for i, consume := range append(slices.Repeat([]func(amqp.Delivery) (amqp.Delivery, bool){handles}, 40), rejects) {
		w.consume = consume
		if i == 0 {
			w.consume = rejects
		}
		w.fail(amqp.Delivery{MessageId: fmt.Sprint(i)})
		w.run(3)
	}
	w.want(41, 2, 0)
}

func TestAMessageIsNotDeletedOnAGuess(t *testing.T) {
	w := newWorld(t, config.Rule{Delete: true}, 0)
	w.consume = dropsHeaders
	w.fail(amqp.Delivery{Body: []byte("has no id")})
	w.fail(amqp.Delivery{MessageId: "has one"})
	w.run(10)
	w.want(2, 0, 1)
	if w.last.later.Skipped[protocol.SkippedUncounted] != 1 || !w.last.later.Recheck.IsZero() {
		t.Errorf("got %+v", w.last.later)
	}
}

func TestAMessageThatComesBackFromMoveToStays(t *testing.T) {
	w := newWorld(t, config.Rule{MoveTo: "work"})
	w.consume = dropsHeaders
	w.fail(amqp.Delivery{})
	w.run(10)
	w.want(0, 1, 0)
}

func TestAMessageOfUnknownAgeGetsItsWholeTimeAndSoDoesALaterTwin(t *testing.T) {
	w := newWorld(t, config.Rule{Delete: true, After: protocol.Duration(time.Hour)})
	w.fail(amqp.Delivery{})
	twin := w.dlq[0]
	w.now = w.now.AddDate(1, 0, 0)
	w.run(30)
	w.dlq = append(w.dlq, twin)
	for _, step := range []struct{ minutes, deletes int }{{30, 0}, {1, 1}, {29, 1}, {1, 2}} {
		w.run(step.minutes)
		w.want(0, 0, step.deletes)
	}
}

func TestASteadyTrickleIsDeletedInAFewJobs(t *testing.T) {
	w := newWorld(t, config.Rule{Delete: true, After: protocol.Duration(200 * time.Minute)})
	for i := range 11 {
		w.fail(amqp.Delivery{MessageId: fmt.Sprint(i)})
		w.run(1)
	}
	for _, step := range []struct{ minutes, deletes int }{{189, 0}, {1, 1}, {9, 1}, {1, 11}} {
		w.run(step.minutes)
		w.want(0, 0, step.deletes)
	}
}

func TestDeletesThatNeverStopMakeFewTrashQueuesAndKeepTheirRate(t *testing.T) {
	const rate = 7
	var d deletes
	rule := &config.Rule{Rate: rate}
	rule.Every = new(protocol.Duration(time.Second))
	jobs, deleted, start := 0, 0.0, time.Unix(1_800_000_000, 0)
	for now := start; now.Sub(start) < 24*time.Hour; jobs++ {
		batch := d.batch(rule)
		d, deleted = d.after(now, false), deleted+batch
		now = notBefore(d.next(rule), now.Add(time.Duration(batch/rate*float64(time.Second))))
	}
	if perSecond := deleted / (24 * time.Hour).Seconds(); jobs > 600 || perSecond < 0.95*rate {
		t.Errorf("a day had %d jobs, and %.1f deletes a second", jobs, perSecond)
	}
	if rested := d.after(d.Last.Add(48*time.Hour), false); rested.spacing() != 0 {
		t.Errorf("after two quiet days the wait is %v", rested.spacing())
	}
}

func TestWhatIsRestatedOutlivesTheStartOfTheStreamAndUndoesNothing(t *testing.T) {
	w := newWorld(t, config.Rule{MoveTo: "parked"}, time.Hour)
	for i := range 2*notesInEntry + 1 {
		w.fail(amqp.Delivery{MessageId: fmt.Sprint(i)})
	}
	w.run(1)
	w.write(change{Pauses: map[string]pause{"kept": {Since: w.now}, "lifted": {Since: w.now}}})
	w.book.added = restateBytes
	all, _ := w.book.restatement()

	w.book = newNotebook()
	w.write(change{Pauses: map[string]pause{"lifted": {}}})
	w.write(all)

	if len(w.book.notes) != len(w.dlq) || !w.book.restraints("kept").pause.holds() || w.book.restraints("lifted").pause.holds() {
		t.Errorf("got %d notes and %+v", len(w.book.notes), w.book.pauses)
	}
}

func TestARulePausesItselfOnlyWhenNearlyAllOfManyComeBack(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct {
		batches []batch
		pauses  bool
	}{
		"an outage after a good day":    {[]batch{{Sent: 9000, First: 9000}, {Sent: 100, First: 100, Back: 95}}, true},
		"a slow consumer":               {[]batch{{Sent: 100, First: 100, Back: 95}, {Sent: 100, First: 100}}, true},
		"fewer, again and again":        {append([]batch{{Sent: 50, First: 50, Back: 50}}, slices.Repeat([]batch{{Sent: 50, Back: 50}}, 3)...), true},
		"a few hopeless messages":       {[]batch{{Sent: 20, First: 20, Back: 20}, {Sent: 20, Back: 20}}, false},
		"the hopeless among the healed": {[]batch{{Sent: 2000, First: 2000, Back: 300}, {Sent: 300, Back: 300}}, false},
	} {
		for i := range c.batches {
			c.batches[i].At = now
		}
		if got := (brake{}).review(c.batches, time.Minute, now); got.On != c.pauses {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	trying := brake{On: true, Trial: now, Next: now.Add(5 * time.Minute)}
	review := func(back int, after time.Duration) brake {
		return trying.review([]batch{{At: now, Sent: 5, Back: back}}, time.Minute, now.Add(after))
	}
	if early, good, bad := review(0, time.Minute), review(1, time.Hour), review(4, time.Hour); early != trying || good.On || !bad.On || !bad.Trial.IsZero() {
		t.Errorf("a trial that is not over gave %+v, a good one %+v and a bad one %+v", early, good, bad)
	}
}
