package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// busy is a Locker with one queue that another operation has.
type busy struct {
	unrestricted
	queue string
}

func (b busy) LockSource(ctx context.Context, vhost, queue string) (context.Context, func(), error) {
	return b.Lock(ctx, vhost, queue)
}

func (b busy) Lock(ctx context.Context, _, queue string) (context.Context, func(), error) {
	if queue == b.queue {
		return nil, nil, protocol.Errorf(protocol.CodeQueueBusy, "busy")
	}
	return ctx, func() {}, nil
}

func TestOnlyOneOperationUsesTheRoomOfADestination(t *testing.T) {
	r := oneType(t, testenv.Classic)
	source, limited, unlimited := r.Queue("a"), r.QueueWith(amqp.Table{"x-max-length": 5}), r.Queue()

	for _, taken := range []string{source, limited} {
		r.messages.config.Locks = busy{queue: taken}
		r.moveTo(source, limited, all).wantCode(protocol.CodeQueueBusy)
	}
	r.messages.config.Locks = busy{queue: unlimited}
	r.moveTo(source, unlimited, all).want(1, 0)
}

func TestCopiesCannotPushOutTheirOriginals(t *testing.T) {
	eachType(t, func(_ *testing.T, r *rig) {
		queue := r.QueueWith(amqp.Table{"x-max-length": 3}, "a", "b")

		r.copy(queue, protocol.MoveRequest{Selection: all, ToQueue: queue}).wantCode(protocol.CodeDestinationFull)

		r.WantBodies(queue, "a", "b")
	})
}

func TestRoomThatOthersHaveFilledIsNoticed(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.Queue("first", "second"), r.QueueWith(amqp.Table{"x-max-length": 3})
		call := r.duringCanaryWait(source, func() {
			r.Publish("", destination, testenv.Messages("x", "y")...)
			time.Sleep(200 * time.Millisecond) // The job trusts its own count of the queue for less than this.
		})

		r.outcome(r.messages.Move(t.Context(), call, protocol.MoveRequest{
			Selection: all, ToQueue: destination, Pacing: trialOf(1, time.Millisecond),
		})).wantCode(protocol.CodeDestinationFull)

		r.WantBodies(destination, "first", "x", "y")
	})
}

func TestLargeMessagesThatTheStatisticsHaveNotSeenAreNotPushedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		queueType string
		seen      int // small messages, consumed since
		mode      uint8
	}{
		"after as many": {testenv.Quorum, 9, amqp.Persistent},
		"after more":    {testenv.Classic, 100, amqp.Transient},
	} {
		t.Run(name, func(t *testing.T) {
			r := oneType(t, c.queueType)
			source, destination := r.Queue(), r.QueueWith(amqp.Table{"x-max-length-bytes": 100_000})
			r.Fill(source, 200, 100)
			r.Fill(destination, c.seen, 10)
			testenv.Eventually(t, "statistics", func() bool {
				backlog, err := r.messages.config.Management.Backlog(t.Context(), r.Vhost, destination)
				return err == nil && backlog.Ready == int64(c.seen) && backlog.Bytes > 0
			})
			r.Drain(destination)
			r.Publish("", destination, slices.Repeat([]amqp.Publishing{{DeliveryMode: c.mode, Body: make([]byte, 10_000)}}, 9)...)

			moved := r.moveTo(source, destination, all).wantCode(protocol.CodeDestinationFull)

			if depth := r.Depth(destination); moved.Removed == 0 || depth != 9+moved.Removed {
				t.Errorf("%d were moved to 9, and there are %d", moved.Removed, depth)
			}
		})
	}
}

func TestOperationsInARowFillAQueueToItsLimitWithoutStatistics(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.ManagementURL = env.RewrittenAPI("reductions", "unreported")
	r := newRig(t, env, env.AMQPURL)
	r.messages.gauges.MaxGap = testenv.Patience
	destination := r.QueueWith(amqp.Table{"x-max-length-bytes": 2500})
	request := protocol.PublishRequest{ToQueue: destination, Messages: []protocol.Message{{Body: make([]byte, 1000)}}}

	for batch, want := range []error{nil, nil, protocol.CodeDestinationFull} {
		if _, err := r.messages.Publish(t.Context(), r.call(""), request); !errors.Is(err, want) {
			t.Fatalf("batch %d: got %v, want %v", batch, err, want)
		}
	}

	r.WaitDepth(destination, 2)
}

func TestMessagesThatAConsumerHoldsCountAgainstTheLimit(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.filled(100, nil), r.filled(50, amqp.Table{"x-max-length": 100})
		consumer := r.Channel()
		if err := consumer.Qos(50, 0, false); err != nil {
			t.Fatal(err)
		}
		if _, err := consumer.Consume(destination, "", false, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
		r.WaitDepth(destination, 0)

		moved := r.moveTo(source, destination, all).wantCode(protocol.CodeDestinationFull)
		dry := r.move(source, protocol.MoveRequest{Selection: all, Run: protocol.Run{DryRun: true}, ToQueue: destination}).ok()

		if moved.Removed != 40 || dry.Fits == nil || *dry.Fits != 0 {
			t.Errorf("%d were moved, want 40 beside the 50 held and a tenth of the limit; then the dry run gave %+v", moved.Removed, dry.Counts)
		}
		_ = consumer.Close()
		r.WaitDepth(destination, 50+moved.Removed)
	})
}

func TestAPublisherIsLeftHeadroom(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		const limit = 1000
		source, destination := r.filled(limit, nil), r.QueueWith(amqp.Table{"x-max-length": limit})
		stop, published := make(chan struct{}), 0
		var publishing sync.WaitGroup
		publishing.Go(func() {
			// It ends at a tenth of the limit, so that it stays within its headroom however slow the move is.
			for every := time.Tick(20 * time.Millisecond); published < limit/10; published++ {
				select {
				case <-every:
					r.Publish("", destination, amqp.Publishing{})
				case <-stop:
					return
				}
			}
		})

		moved := r.moveTo(source, destination, all)
		close(stop)
		publishing.Wait()

		moved.wantCode(protocol.CodeDestinationFull)
		if depth := r.Depth(destination); depth != published+moved.Removed || moved.Removed > limit*9/10 || moved.Removed < limit/3 {
			t.Errorf("%d were moved and %d published, and the queue has %d", moved.Removed, published, depth)
		}
	})
}

func TestEmptyQuorumQueueIsBelievedOnlyIfItHasALeader(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.QueueType, env.ManagementURL = testenv.Quorum, env.RewrittenAPI(`"leader":"`, `"leader":"former-`)
	r := newRig(t, env, env.AMQPURL)
	source, destination := r.Queue("a"), r.QueueWith(amqp.Table{"x-max-length": 5})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()

	counts, err := r.messages.Move(ctx, r.call(source), protocol.MoveRequest{Selection: all, ToQueue: destination})

	if err == nil || counts.Published > 0 {
		t.Errorf("got %+v, %v", counts, err)
	}
	r.WantBodies(source, "a")
}

func TestRefusalNamesStatisticsThatAreOff(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	// A broker whose statistics are off treats every request as if it had this parameter.
	api, _ := url.Parse(env.ManagementURL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(api)
		request.Out.URL.RawQuery += "&disable_stats=true"
	}})
	t.Cleanup(proxy.Close)
	env.ManagementURL = strings.Replace(proxy.URL, "//", "//"+api.User.String()+"@", 1)
	r := newRig(t, env, env.AMQPURL)

	refused := r.moveTo(r.Queue("a"), r.QueueWith(amqp.Table{"x-max-length-bytes": 1000}, "b"), all).wantCode(protocol.CodeDestinationFull)

	if !strings.Contains(refused.err.Error(), "statistics, which are turned off") {
		t.Errorf("got %v", refused.err)
	}
}

func TestAQuorumConsumerWithoutAPrefetchHasABoundAllTheSame(t *testing.T) {
	r := oneType(t, testenv.Quorum)
	queue := r.filled(2001, nil)
	if _, err := r.Channel().Consume(queue, "", false, false, false, false, nil); err != nil {
		t.Fatal(err)
	}

	testenv.Eventually(t, "the statistics bound the consumer", func() bool {
		backlog, err := r.messages.config.Management.Backlog(t.Context(), r.Vhost, queue)
		return err == nil && slices.Equal(backlog.Prefetch, []int64{2000})
	})
	r.WaitDepth(queue, 1)
}

func TestALookFarBelowALimitInBytesNeedsNoCurrentStatistics(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.QueueType = testenv.Quorum
	queue := env.QueueWith(amqp.Table{"x-max-length-bytes": 1 << 20, "x-overflow": "reject-publish", "x-delivery-limit": 5}, "a", "b", "c")
	api, _ := url.Parse(env.ManagementURL)
	forward := &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(api) }}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.Contains(request.URL.RawQuery, "message_bytes") {
			forward.ServeHTTP(w, request)
			return
		}
		// The statistics of a queue that keeps getting messages are always of fewer than it has.
		_, _ = fmt.Fprintf(w, `{"vhost": %q, "name": %q, "reductions": 1, "messages": 1, "messages_ready": 1, "message_bytes": 1}`, env.Vhost, queue)
	}))
	t.Cleanup(proxy.Close)
	env.ManagementURL = strings.Replace(proxy.URL, "//", "//"+api.User.String()+"@", 1)

	newRig(t, env, env.AMQPURL).summary(queue, protocol.Run{}).want(0, 3)
}

func TestDryRunSaysHowManyWouldFit(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, dry := r.Queue(), protocol.Run{DryRun: true}
		r.Fill(source, 20, 1000)
		short := r.QueueWith(amqp.Table{"x-max-length": 10}, "a", "b", "c")
		light := r.QueueWith(amqp.Table{"x-max-length-bytes": 5900, "x-overflow": "reject-publish"})
		publish := protocol.PublishRequest{ToQueue: short, DryRun: true, Messages: make([]protocol.Message, 20)}

		for name, c := range map[string]struct {
			got  outcome
			want int
		}{
			"move":     {r.move(source, protocol.MoveRequest{Selection: all, Run: dry, ToQueue: short}), 7},
			"copy":     {r.copy(source, protocol.MoveRequest{Selection: all, Run: dry, ToQueue: light}), 5},
			"requeue":  {r.requeue(source, protocol.RequeueRequest{Selection: protocol.Selection{Limit: 4}, Run: dry, ToQueue: short}), 4},
			"publish":  {r.outcome(r.messages.Publish(t.Context(), r.call(""), publish)), 7},
			"no limit": {r.move(source, protocol.MoveRequest{Selection: all, Run: dry, ToQueue: r.Queue()}), -1},
		} {
			if fits := *cmp.Or(c.got.ok().Fits, new(-1)); fits != c.want {
				t.Errorf("%s: %d fit, want %d", name, fits, c.want)
			}
		}

		if moved := r.moveTo(source, short, all).wantCode(protocol.CodeDestinationFull); moved.Removed != 7 {
			t.Errorf("the real run moved %d", moved.Removed)
		}
	})
}
