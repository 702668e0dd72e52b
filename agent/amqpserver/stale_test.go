package amqpserver

import (
	"errors"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func TestOnlyEvidenceThatNeedsNoSendersClockMakesACommandStale(t *testing.T) {
	now := time.Now()
	deadline := func(in time.Duration) amqp.Table { return amqp.Table{protocol.HeaderValidUntil: now.Add(in)} }
	for name, test := range map[string]struct {
		command amqp.Delivery
		heldUp  time.Duration
		want    error
	}{
		"a slow clock":                  {amqp.Delivery{Timestamp: now.Add(-time.Hour), Expiration: "5000"}, 0, nil},
		"a fast clock":                  {amqp.Delivery{Timestamp: now.Add(time.Hour), Expiration: "0"}, 0, nil},
		"an alarm within the minute":    {amqp.Delivery{}, 59 * time.Second, nil},
		"a longer alarm":                {amqp.Delivery{}, 61 * time.Second, errHeldUp},
		"that, and a long expiration":   {amqp.Delivery{Expiration: "9223372036854775807"}, 61 * time.Second, errHeldUp},
		"an alarm past the expiration":  {amqp.Delivery{Expiration: "5000"}, 6 * time.Second, errHeldUp},
		"sent as a long alarm began":    {amqp.Delivery{Timestamp: now.Add(-80 * time.Second)}, 80 * time.Second, errHeldUp},
		"sent after it":                 {amqp.Delivery{Timestamp: now.Add(-time.Second), Expiration: "500"}, 80 * time.Second, nil},
		"a fast clock after it":         {amqp.Delivery{Timestamp: now.Add(time.Hour)}, 80 * time.Second, errHeldUp},
		"before the caller gives up":    {amqp.Delivery{Headers: deadline(time.Second)}, 0, nil},
		"after the caller has given up": {amqp.Delivery{Headers: deadline(-3 * time.Second), Timestamp: now}, 0, errPastDeadline},
	} {
		if got := checkFresh(&test.command, test.heldUp, now); !errors.Is(got, test.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestStallCountsWhileItLastsAndForAMomentAfter(t *testing.T) {
	var s stalls
	at := func(second int) time.Time { return time.Unix(1e9+int64(second), 0) }
	want := func(second, seconds int) {
		t.Helper()
		if got := s.heldUp(at(second)); got != time.Duration(seconds)*time.Second {
			t.Errorf("at second %d: got %v", second, got)
		}
	}
	want(0, 0)
	s.restart(at(0), at(0))
	want(1, 0)
	want(70, 70)
	s.restart(at(80), at(80))
	s.restart(at(81), at(81))
	want(82, 80)
	want(83, 0)
	s.restart(at(83), time.Time{})
	want(500, 0)
}
