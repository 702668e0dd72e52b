package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

const (
	// replyPatience is how long a reply may wait for the broker, or for room in its queue.
	replyPatience = time.Minute
	// Progress is repeated while nothing moves, so that a caller can tell a slow job from a dead agent.
	firstHeartbeat = 200 * time.Millisecond
	heartbeat      = time.Second
	// maxErrorText keeps an error that quotes a caller's text a small reply.
	maxErrorText = 4096
)

// conversation is the replies to one command: any progress and pages, then one final reply.
type conversation struct {
	*Agent
	ctx     context.Context
	command *command
	pager   pager

	latest       atomic.Pointer[protocol.Counts]
	news         chan struct{} // nil unless progress was asked for
	stopProgress func()
	finished     bool
}

func (a *Agent) converse(outbound context.Context, c *command) *conversation {
	return &conversation{Agent: a, ctx: outbound, command: c, pager: pager{replies: a.replies, to: c.address}, stopProgress: func() {}}
}

func (t *conversation) page(ctx context.Context, page protocol.Page) error {
	return t.pager.send(ctx, page.Messages)
}

// expect sets the counts for heartbeats to give until there are real ones.
func (t *conversation) expect(job string) {
	counts := protocol.NewCounts()
	counts.Job = job
	t.latest.Store(&counts)
}

// report never blocks. Counts that come faster than they can be sent replace each other.
func (t *conversation) report(counts protocol.Counts) {
	t.latest.Store(&counts)
	select {
	case t.news <- struct{}{}:
	default:
	}
}

func (t *conversation) startProgress() {
	if t.command.queue == "" {
		return
	}
	t.expect("")
	t.news = make(chan struct{}, 1)
	stop := make(chan struct{})
	var sender sync.WaitGroup
	t.stopProgress = func() {
		close(stop)
		sender.Wait()
	}
	sender.Go(func() {
		for pause := firstHeartbeat; ; pause = heartbeat {
			select {
			case <-t.news:
			case <-time.After(pause):
			case <-stop:
				if len(t.news) == 0 {
					return
				}
				<-t.news
			}
			t.sendProgress()
		}
	})
}

// sendProgress tries once: the next report says more.
func (t *conversation) sendProgress() {
	ctx, cancel := context.WithTimeout(t.ctx, replyPatience)
	defer cancel()
	if body, err := t.command.codec.Marshal(t.latest.Load()); err == nil {
		_, _ = t.replies.send(ctx, t.command.message(protocol.StatusProgress, body))
	}
}

// finish sends the final reply, unless one has been sent.
func (t *conversation) finish(result outcome) {
	if t.finished {
		return
	}
	t.finished = true
	t.stopProgress()
	c := t.command
	body, err := encode(c.codec, result)
	if err != nil {
		result = failed(err)
		body, _ = encode(c.codec, result)
	}
	if len(body) <= smallReply {
		// The caller may send its next command, or read the metrics, before this reply is confirmed.
		if !t.insists() {
			c.leave()
		}
		t.metrics.countCommand(c, result)
		t.deliver(result, body)
		return
	}
	if t.deliver(result, body) == broker.TooLarge {
		result = tooLarge(result, len(body))
		body, _ = encode(c.codec, result)
		t.deliver(result, body)
	}
	t.metrics.countCommand(c, result)
}

// insists reports whether the final reply waits for room in a full queue: it is
// a job's, or the command's own pages or progress may be what fills that queue.
func (t *conversation) insists() bool { return t.pager.used || t.news != nil || t.command.job != "" }

func (t *conversation) deliver(result outcome, body []byte) broker.Outcome {
	c := t.command
	if c.queue == "" {
		return broker.Confirmed
	}
	ctx, cancel := context.WithTimeout(t.ctx, replyPatience)
	defer cancel()
	sent, err := t.replies.deliver(ctx, c.message(result.code(), body), t.insists())
	if err != nil || sent == broker.Rejected {
		t.metrics.dropped.WithLabelValues(droppedReply).Inc()
		t.log.Warn("could not deliver a reply", "method", clip(c.method), "reply_to", clip(c.queue), "job", c.job,
			"queue_full", sent == broker.Rejected, "error", err)
	}
	return sent
}

func tooLarge(result outcome, size int) outcome {
	refusal := failed(protocol.Errorf(protocol.CodeTooLarge, "the reply would be %d bytes long, which is more than a message may be", size).
		WithHint("ask for less at a time: a lower limit or max_body, or pages"))
	if result.counts != nil {
		counts := *result.counts
		counts.Destinations = map[string]int{}
		refusal.result = counts
	}
	return refusal
}

func encode(codec protocol.Codec, result outcome) ([]byte, error) {
	if result.err != nil {
		failure := protocol.Failure[any]{Error: &protocol.Error{
			Code: result.err.Code, Message: journal.Clip(result.err.Message, maxErrorText), Hint: journal.Clip(result.err.Hint, maxErrorText),
		}}
		if result.result != nil {
			failure.Result = &result.result
		}
		return codec.Marshal(failure)
	}
	if raw, ok := result.result.(protocol.Raw); ok {
		return raw, nil
	}
	return codec.Marshal(result.result)
}
