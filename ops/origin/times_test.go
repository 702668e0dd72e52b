package origin

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// deadLettering has every queue send its dead letters to dlq.
type deadLettering struct{}

func (deadLettering) Queue(string) (DeadLetterRoute, bool) {
	return DeadLetterRoute{Exchange: new(""), RoutingKey: new("dlq")}, true
}

func (deadLettering) Queues(string) []Queue { return nil }

func (deadLettering) Route(_, key string, _ amqp.Table) ([]string, bool) { return []string{key}, true }

func TestARecordedTimeIsUsedOnlyIfItCannotBeTooEarly(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	died := func(queue, reason string, count int64, at time.Time) amqp.Table {
		return amqp.Table{"queue": queue, "reason": reason, "count": count, "time": at, "exchange": "", "routing-keys": []any{queue}}
	}
	once := []any{died("work", "rejected", 1, at)}
	const moved = "at=2026-01-02T03:04:05Z&from=dlq&key=dlq&to=parked&job=j"
	for name, c := range map[string]struct {
		queue           string
		headers         amqp.Table
		failed, arrived bool
	}{
		"rejected once":         {"dlq", amqp.Table{"x-death": once}, true, true},
		"rejected three times":  {"dlq", amqp.Table{"x-death": []any{died("work", "rejected", 3, at)}}, false, false},
		"parked after a wait":   {"parked", amqp.Table{"x-death": []any{died("wait", "expired", 1, at.Add(time.Hour)), once[0]}}, false, false},
		"moved by another tool": {"parked", amqp.Table{"x-death": once}, true, false},
		"moved once":            {"parked", amqp.Table{"x-death": once, protocol.HeaderMoved: moved}, true, true},
		"moved on":              {"parked", amqp.Table{"x-death": once, protocol.HeaderMoved: moved + " " + moved}, true, false},
		"published by Spring":   {"dlq", amqp.Table{"x-original-exchange": "", "x-original-routingKey": "work", "x-exception-message": "no"}, false, false},
	} {
		finder, delivery := &Finder{Topology: deadLettering{}}, &amqp.Delivery{RoutingKey: c.queue, Headers: c.headers}
		want := map[bool]time.Time{true: at.Add(time.Second)}
		if got := LatestFailure(finder.Find(delivery, c.queue).Origin, c.headers); !got.Equal(want[c.failed]) {
			t.Errorf("%s: it failed at %v", name, got)
		}
		if got := finder.Arrival(delivery, c.queue); !got.Equal(want[c.arrived]) {
			t.Errorf("%s: it arrived at %v", name, got)
		}
	}
}
