package amqpserver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// replyPatience is how long a reply may wait for the broker, or for room in its queue.
	replyPatience = time.Minute
	// Progress is repeated while nothing moves, so that a caller can tell a slow job from a dead agent.
	firstHeartbeat = 200 * time.Millisecond
	heartbeat      = time.Second
)

// conversation is the service.Sink of one command: any progress and pages, then one final reply.
type conversation struct {
	*Server
	command *service.Command
	to      address
	pager   pager

	latest   atomic.Pointer[protocol.Counts] // nil unless progress was asked for
	news     chan struct{}
	finished chan struct{}
	reporter sync.WaitGroup
}

func (s *Server) converse(command *service.Command, to address) *conversation {
	return &conversation{
		Server: s, command: command, to: to, pager: pager{replies: s.replies, to: to},
		news: make(chan struct{}, 1), finished: make(chan struct{}),
	}
}

func (t *conversation) Page(ctx context.Context, page protocol.Page) error {
	return t.pager.send(ctx, page.Messages)
}

// Progress never blocks. Counts that come faster than they can be sent replace each other,
// and those of a command that has not reached a message yet wait for a heartbeat.
func (t *conversation) Progress(counts protocol.Counts) {
	if t.to.queue == "" {
		return
	}
	if t.latest.Swap(&counts) == nil {
		t.reporter.Go(t.keepReporting)
	}
	if counts.Total+counts.Scanned > 0 {
		select {
		case t.news <- struct{}{}:
		default:
		}
	}
}

func (t *conversation) keepReporting() {
	for pause := firstHeartbeat; ; pause = heartbeat {
		select {
		case <-t.news:
		case <-time.After(pause):
		case <-t.finished:
			if len(t.news) == 0 {
				return
			}
			<-t.news
		}
		t.sendProgress()
	}
}

// sendProgress tries once: the next report says more.
func (t *conversation) sendProgress() {
	ctx, cancel := context.WithTimeout(t.Stages.Outbound, replyPatience)
	defer cancel()
	if body, err := t.to.codec.Marshal(t.latest.Load()); err == nil {
		_, _ = t.replies.send(ctx, t.to.message(protocol.StatusProgress, body))
	}
}

func (t *conversation) Reply(outcome service.Outcome) {
	close(t.finished)
	t.reporter.Wait()
	body, err := outcome.Encode(t.to.codec)
	if err != nil {
		outcome = service.Failed(err)
		body, _ = outcome.Encode(t.to.codec)
	}
	count := func() { t.Observer.Answered(t.command.Spec, outcome.Status(), time.Since(t.command.Arrived)) }
	if len(body) <= smallReply {
		// The caller may send its next command, or read the metrics, before this reply is confirmed.
		if !t.insists() {
			t.command.Leave()
		}
		count()
		t.deliver(outcome, body)
		return
	}
	if t.deliver(outcome, body) == broker.TooLarge {
		outcome = tooLarge(outcome, len(body))
		body, _ = outcome.Encode(t.to.codec)
		t.deliver(outcome, body)
	}
	count()
}

// insists reports whether the final reply waits for room in a full queue: it is
// a job's, or the command's own pages or progress may be what fills that queue.
func (t *conversation) insists() bool {
	return t.pager.used || t.latest.Load() != nil || t.command.Job() != ""
}

func (t *conversation) deliver(outcome service.Outcome, body []byte) broker.Outcome {
	if t.to.queue == "" {
		return broker.Confirmed
	}
	ctx, cancel := context.WithTimeout(t.Stages.Outbound, replyPatience)
	defer cancel()
	sent, err := t.replies.deliver(ctx, t.to.message(outcome.Status(), body), t.insists())
	if err != nil || sent == broker.Rejected {
		t.Observer.Dropped(DroppedReply)
		t.Log.Warn("could not deliver a reply", "method", t.command.Method(), "reply_to", t.to.loggable(), "job", t.command.Job(),
			"queue_full", sent == broker.Rejected, "error", err)
	}
	return sent
}

func tooLarge(outcome service.Outcome, size int) service.Outcome {
	refusal := service.Failed(protocol.Errorf(protocol.CodeTooLarge, "the reply would be %d bytes long, which is more than a message may be", size).
		WithHint("ask for less at a time: a lower `limit` or `max_body`, or pages"))
	if outcome.Counts != nil {
		counts := *outcome.Counts
		counts.Destinations = map[string]int{}
		refusal.Result = counts
	}
	return refusal
}
