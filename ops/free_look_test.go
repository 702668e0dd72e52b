package ops

import (
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// releaseCounts reports whether the broker counts every release against a quorum queue's delivery limit, as it does before 4.3.
func (r *rig) releaseCounts() bool {
	conn, err := r.messages.config.Pool.Get(r.t.Context(), r.Vhost)
	if err != nil {
		r.t.Fatal(err)
	}
	defer r.messages.config.Pool.Put(conn)
	return !conn.AtLeast(4, 3)
}

// wantFreeOrRefused looks often enough to use up a delivery limit, and checks that each look is refused where it would cost anything.
func (r *rig) wantFreeOrRefused(queue, cost string) {
	r.t.Helper()
	for range 11 {
		looked := r.summary(queue, protocol.Run{})
		if !r.releaseCounts() && looked.err == nil && looked.Rotated == 0 {
			continue
		}
		refusal := protocol.AsError(looked.wantCode(protocol.CodeUnsupportedQueue).err)
		if looked.Begun() || !refusal.Forceable || !strings.Contains(refusal.Message, cost) ||
			!strings.Contains(refusal.Hint, "force") || !strings.Contains(refusal.Hint, "delivery-limit") {
			r.t.Fatalf("got %+v, %+v", looked.Counts, refusal)
		}
	}
}

func (r *rig) consume(queue string, prefetch int) (*amqp.Channel, <-chan amqp.Delivery) {
	r.t.Helper()
	channel := r.Channel()
	if err := channel.Qos(prefetch, 0, false); err != nil {
		r.t.Fatal(err)
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return channel, deliveries
}

func TestALookAtAQuorumQueueInUseIsRefusedBeforeTheFirstDelivery(t *testing.T) {
	t.Parallel()
	for cost, arguments := range map[string]amqp.Table{
		"consumers":     {"x-delivery-limit": 4},
		"dead-lettered": {"x-delivery-limit": 4, "x-message-ttl": 600_000, "x-dead-letter-exchange": ""},
		"no room":       {"x-delivery-limit": 4, "x-max-length": 5, "x-overflow": "reject-publish"},
		"limit is 0":    {"x-delivery-limit": 0},
	} {
		t.Run(cost, func(t *testing.T) {
			r := oneType(t, testenv.Quorum)
			queue, ready := r.filled(5, arguments), 5
			if cost == "consumers" {
				r.consume(queue, 1)
				ready--
			}
			r.WaitDepth(queue, ready)

			r.wantFreeOrRefused(queue, cost)

			listed, err := r.messages.List(t.Context(), r.call(queue), protocol.ListRequest{Run: protocol.Run{Force: true}})
			if err != nil || len(listed.Messages) != ready || listed.Messages[0].Redelivered && r.releaseCounts() {
				t.Errorf("a forced look got %+v, %v", listed, err)
			}
			r.WaitDepth(queue, ready)
		})
	}
}

func TestALoginThatCouldNotRotateIsRefusedBeforeTheFirstDelivery(t *testing.T) {
	t.Parallel()
	for lacking, permissions := range map[string][3]string{
		"configure":               {"^queue", ".*", ".*"},
		"write on the queue":      {".*", "^(warrener|amq)", ".*"},
		"write on our exchanges":  {".*", "^(queue|amq)", ".*"},
		"write on amq.default":    {".*", "^(queue|warrener)", ".*"},
		"read from our exchanges": {".*", ".*", "^queue"},
	} {
		t.Run(lacking, func(t *testing.T) {
			admin := oneType(t, testenv.Quorum)
			r := newRig(t, admin.Env, admin.NewUser("", permissions[0], permissions[1], permissions[2]).AMQPURL)
			queue := r.QueueWith(amqp.Table{"x-delivery-limit": 4}, "a")

			r.wantFreeOrRefused(queue, "may not republish")

			r.WantBodies(queue, "a")
		})
	}
}

// overfull is a queue past its length limit, whose first 20 messages have used up their delivery limit.
func (r *rig) overfull() string {
	queue := r.filled(100, amqp.Table{"x-delivery-limit": 3, "x-max-length": 100, "x-overflow": "reject-publish"})
	for crashes := range 3 {
		channel, deliveries := r.consume(queue, 20)
		for range 20 {
			<-deliveries
		}
		if crashes == 0 {
			r.Fill(queue, 20, 0)
		}
		_ = channel.Close()
		r.WaitDepth(queue, 120)
	}
	return queue
}

func TestARefusedLookLosesNothingAndLocksOutNoChange(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.overfull()

	r.wantFreeOrRefused(queue, "no room")

	r.moveTo(queue, r.Queue(), all).want(120, 0)
}

func TestAMessageThatCanBeNeitherReleasedNorRotatedIsSaved(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.overfull()

	listed, _ := r.messages.List(t.Context(), r.call(queue), protocol.ListRequest{Run: protocol.Run{Force: true}})

	r.WaitDepth(queue, 120-listed.Saved)
	if !r.releaseCounts() {
		return
	}
	if listed.Saved == 0 || listed.SavedTo != protocol.DefaultNames.Saved(queue) {
		t.Fatalf("got %+v", listed.Counts)
	}
	for _, sum := range checksums(r.list(listed.SavedTo, 100)) {
		if !slices.Contains(checksums(listed.Messages), sum) {
			t.Errorf("a saved message has the new checksum %s", sum)
		}
	}
	r.WaitDepth(listed.SavedTo, listed.Saved)
}

func TestAnOddMessageCostsItsNeighboursNothingAndHidesNothing(t *testing.T) {
	nested := amqp.Table{}
	for range 40 {
		nested = amqp.Table{"in": nested}
	}
	t.Parallel()
	for name, headers := range map[string]amqp.Table{"nested": nested, "larger than a frame": {"trace": strings.Repeat("x", 130_900)}} {
		t.Run(name, func(t *testing.T) {
			r := oneType(t, testenv.Quorum)
			queue := r.filled(20, amqp.Table{"x-delivery-limit": 4})
			work := r.QueueWith(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
			r.Publish("", work, amqp.Publishing{Headers: headers, Expiration: "0", DeliveryMode: amqp.Persistent})
			r.WaitDepth(queue, 21)
			r.Fill(queue, 20, 0)
			before, savedTo := checksums(r.list(queue, 100)), ""

			for range 10 {
				r.holding(1000, 1<<30) // This forgets everything, as a restart would.
				if looked := r.summary(queue, protocol.Run{}).ok(); looked.Saved > 0 {
					savedTo = looked.SavedTo
				}
			}

			after := r.list(queue, 100)
			if savedTo != "" {
				after = append(after, r.list(savedTo, 100)...)
			}
			if !slices.Equal(checksums(after), before) || savedTo != "" && name == "nested" {
				t.Errorf("%d messages have become %d, or have changed; saved to %q", len(before), len(after), savedTo)
			}
			if deleted := r.delete(queue, where("size > 0")).ok(); deleted.Removed != 40 {
				t.Errorf("got %+v", deleted.Counts)
			}
		})
	}
}

func TestAPolledQueueStillExpiresItsMessages(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.filled(3, amqp.Table{"x-delivery-limit": 1, "x-message-ttl": 1500})

	testenv.Eventually(t, "the messages to expire", func() bool { return r.summary(queue, protocol.Run{}).Scanned == 0 })
}

func TestRotationKeepsTheDeadlineOfADeadLetterAndTheMessagesOwnExpiration(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	const ttl = 600_000
	queue, destination := r.QueueWith(amqp.Table{"x-delivery-limit": 1, "x-message-ttl": ttl}), r.Queue()
	work := r.QueueWith(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}, "dead")
	r.Reject(work, 1)
	r.WaitDepth(queue, 1)
	r.Publish("", queue, amqp.Publishing{Expiration: "900000"})
	time.Sleep(2 * time.Second)

	before := r.list(queue, 2)
	after := r.list(queue, 2)
	r.moveTo(queue, destination, where("size == 0")).ok()

	if !slices.Equal(checksums(before), checksums(after)) || after[0].Properties.Expiration != "" || after[1].Properties.Expiration != "900000" {
		t.Errorf("%+v became %+v", before, after)
	}
	if moved := r.Drain(destination)[0]; moved.Expiration != "900000" || moved.Headers[protocol.HeaderDeadline] != nil {
		t.Errorf("the moved message has the expiration %q and the headers %v", moved.Expiration, moved.Headers)
	}
	if left := r.Drain(queue)[0].Expiration; r.releaseCounts() && (len(left) != 6 || left > "599000") {
		t.Errorf("two seconds into a TTL of %d ms, the dead letter has %q ms left", ttl, left)
	}
}
