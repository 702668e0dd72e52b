package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/ops/destination"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// rig runs the message methods against a test's vhost, without an agent around them.
type rig struct {
	*testenv.Env
	t        *testing.T
	messages *Messages
}

func eachType(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) { test(t, newRig(t, env, env.AMQPURL)) })
}

func oneType(t *testing.T, queueType string) *rig {
	t.Helper()
	t.Parallel()
	env := testenv.New(t)
	env.QueueType = queueType
	return newRig(t, env, env.AMQPURL)
}

func newRig(t *testing.T, env *testenv.Env, amqpURL string) *rig {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: amqpURL}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	management, err := mgmt.New(mgmt.Settings{ManagementURL: env.ManagementURL, ManagementTimeout: testenv.Patience}, dialer)
	if err != nil {
		t.Fatal(err)
	}
	pool := broker.NewPool(dialer)
	t.Cleanup(func() {
		pool.Close()
		management.Close()
	})
	return &rig{Env: env, t: t, messages: NewMessages(Config{
		Names: protocol.DefaultNames, Vhost: env.Vhost, Pool: pool, Management: management, Locks: unrestricted{},
		HoldMessages: 50_000, HoldBytes: 128 << 20,
	})}
}

// holding replaces the hold budget.
func (r *rig) holding(messages int, bytes int64) {
	config := r.messages.config
	config.HoldMessages, config.HoldBytes = messages, bytes
	r.messages = NewMessages(config)
}

// unrestricted stands in for the agent's locks and permissions, which have their own tests.
type unrestricted struct{}

func (unrestricted) Lock(ctx context.Context, _, _ string) (context.Context, func(), error) {
	return ctx, func() {}, nil
}
func (u unrestricted) LockSource(ctx context.Context, vhost, queue string) (context.Context, func(), error) {
	return u.Lock(ctx, vhost, queue)
}
func (unrestricted) Watch(ctx context.Context, _, _ string) (context.Context, func() error, error) {
	return ctx, func() error { return nil }, nil
}
func (unrestricted) MayPublish(_, _, _ string, _ ...string) error { return nil }
func (unrestricted) SeesQueue(_, _ string) bool                   { return true }
func (unrestricted) MayRead(_, _ string) error                    { return nil }
func (unrestricted) MayChange(_, _ string) error                  { return nil }
func (u unrestricted) OnBroker(string) destination.Rights         { return u }
func (unrestricted) MayWrite(_, _ string) error                   { return nil }
func (unrestricted) SeesVhost(string) bool                        { return true }

func (r *rig) call(target string) Call {
	unbounded := func(context.Context, int) error { return nil }
	return Call{Vhost: r.Vhost, Target: target, ID: rand.Text(), Rights: unrestricted{}, Reserve: unbounded}
}

var all = protocol.Selection{All: true}

func where(filter string) protocol.Selection { return protocol.Selection{Where: filter} }

// outcome is what a method returned.
type outcome struct {
	t *testing.T
	protocol.Counts
	err error
}

func (r *rig) outcome(counts protocol.Counts, err error) outcome {
	r.t.Helper()
	if counts.Scanned != counts.Removed+counts.Kept+counts.InDoubt && counts.Scanned > 0 || counts.Rotated > counts.Kept {
		r.t.Errorf("the counts do not add up: %+v", counts)
	}
	if messages, bytes := r.messages.Held(); messages != 0 || bytes != 0 {
		r.t.Errorf("%d messages and %d bytes count as held afterwards", messages, bytes)
	}
	return outcome{r.t, counts, err}
}

// want checks for a complete run that removed and kept that many.
func (o outcome) want(removed, kept int) outcome {
	o.t.Helper()
	if o.err != nil || !o.Complete || o.Removed != removed || o.Kept != kept || o.InDoubt != 0 {
		o.t.Fatalf("got %+v, %v; want %d removed and %d kept", o.Counts, o.err, removed, kept)
	}
	return o
}

func (o outcome) ok() outcome {
	o.t.Helper()
	return o.want(o.Removed, o.Kept)
}

func (o outcome) wantCode(code protocol.Code) outcome {
	o.t.Helper()
	if !errors.Is(o.err, code) {
		o.t.Fatalf("got %+v, %v; want %s", o.Counts, o.err, code)
	}
	return o
}

func (r *rig) tryList(queue string, selection protocol.Selection) ([]protocol.Message, outcome) {
	r.t.Helper()
	result, err := r.messages.List(r.t.Context(), r.call(queue), protocol.ListRequest{Selection: selection})
	return result.Messages, r.outcome(result.Counts, err)
}

func (r *rig) list(queue string, limit int) []protocol.Message {
	r.t.Helper()
	messages, outcome := r.tryList(queue, protocol.Selection{Limit: limit})
	outcome.ok()
	return messages
}

func (r *rig) summary(queue string, run protocol.Run) outcome {
	r.t.Helper()
	result, err := r.messages.Summary(r.t.Context(), r.call(queue), protocol.SummaryRequest{Run: run})
	return r.outcome(result.Counts, err)
}

func (r *rig) delete(queue string, selection protocol.Selection) outcome {
	r.t.Helper()
	return r.outcome(r.messages.Delete(r.t.Context(), r.call(queue), protocol.DeleteRequest{Selection: selection}))
}

func (r *rig) move(queue string, request protocol.MoveRequest) outcome {
	r.t.Helper()
	return r.outcome(r.messages.Move(r.t.Context(), r.call(queue), request))
}

func (r *rig) moveTo(queue, destination string, selection protocol.Selection) outcome {
	r.t.Helper()
	return r.move(queue, protocol.MoveRequest{Selection: selection, ToQueue: destination})
}

func (r *rig) copy(queue string, request protocol.MoveRequest) outcome {
	r.t.Helper()
	return r.outcome(r.messages.Copy(r.t.Context(), r.call(queue), request))
}

func (r *rig) requeue(queue string, request protocol.RequeueRequest) outcome {
	r.t.Helper()
	return r.outcome(r.messages.Requeue(r.t.Context(), r.call(queue), request))
}

// filled is a new queue with n numbered messages.
func (r *rig) filled(n int, args amqp.Table) string {
	r.t.Helper()
	queue := r.QueueWith(args)
	r.Fill(queue, n, 0)
	return queue
}

// numbers lists those below n that keep accepts, or all of them.
func numbers(n int, keep ...func(int) bool) []int {
	var list []int
	for i := range n {
		if len(keep) == 0 || keep[0](i) {
			list = append(list, i)
		}
	}
	return list
}

func even(i int) bool { return i%2 == 0 }
func odd(i int) bool  { return i%2 == 1 }

// drainNumbers empties a queue that Fill filled, once it holds n messages.
func (r *rig) drainNumbers(queue string, n int) []int {
	r.t.Helper()
	r.WaitDepth(queue, n)
	var got []int
	for _, delivery := range r.Drain(queue) {
		number, _ := strconv.Atoi(delivery.MessageId)
		got = append(got, number)
	}
	return got
}

func (r *rig) wantNumbers(queue string, want []int) {
	r.t.Helper()
	r.compare(queue, r.drainNumbers(queue, len(want)), want)
}

func (r *rig) wantNumbersInAnyOrder(queue string, want []int) {
	r.t.Helper()
	r.compare(queue, slices.Sorted(slices.Values(r.drainNumbers(queue, len(want)))), want)
}

func (r *rig) compare(queue string, got, want []int) {
	r.t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			from := func(list []int) string { return fmt.Sprint(list[min(i, len(list)):min(i+8, len(list))]) }
			r.t.Fatalf("%s has %s from position %d, want %s", queue, from(got), i, from(want))
		}
	}
}

// rejectAll is a consumer that fails every message until the test ends.
func (r *rig) rejectAll(queue string) {
	r.t.Helper()
	deliveries, err := r.Channel().Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	go func() {
		for delivery := range deliveries {
			_ = delivery.Reject(false)
		}
	}()
}
