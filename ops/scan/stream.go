package scan

import (
	"math"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	streamPrefetch = 200
	// A stream's count lags and it signals no end, so silence has to stand for the end.
	streamSilence        = time.Second
	streamSilenceAtCount = 200 * time.Millisecond
)

func (w *walk) streaming() bool { return w.source.Type == mgmt.Stream }

// readStream reads a stream from its start. Acknowledging there removes nothing and only gives credit.
func (w *walk) readStream() {
	counted := w.counts.Total
	w.depth = math.MaxInt / 2
	if w.Selection.Head {
		w.depth = 1
	}
	w.sampleStream(counted)
	for next := int64(0); ; {
		next = w.followStream(next, counted)
		if !w.fallOver() {
			break
		}
	}
	w.counts.Total = max(w.counts.Total, w.seen)
}

// sampleStream looks at the first messages over AMQP 1.0.
func (w *walk) sampleStream(counted int) {
	if w.expectsAMQP10 || w.unsampled.messages == 0 || !w.speaksAMQP10() {
		return
	}
	count := min(w.remaining(), streamPrefetch)
	l, err := w.subscribe(subscription{prefetch: count, streamOffset: "first", overAMQP10: true}, count)
	if err != nil {
		return
	}
	defer w.closeLane(l)
	for sampled := 0; sampled < count && !w.expectsAMQP10; {
		m, open := l.inbox.take()
		if m != nil {
			w.learnFrom(m)
			sampled++
			continue
		}
		silence := streamSilenceAtCount
		if sampled < counted {
			silence = streamSilence
		} else if counted > 0 {
			return
		}
		select {
		case <-l.inbox.arrived:
		case <-time.After(silence):
			return
		}
		if !open {
			return
		}
	}
}

// followStream handles the messages from that offset on, and gives the offset behind the last.
func (w *walk) followStream(next int64, counted int) int64 {
	// The first message that a reader at the tail gets is the first that came after the start.
	tail, l := w.openStream("next", 1), w.openStream("first", streamPrefetch)
	end := int64(math.MaxInt64)
	for w.wantsMore() {
		if later, _ := tail.inbox.take(); later != nil {
			end, _ = later.Headers["x-stream-offset"].(int64)
		}
		m, open := l.inbox.take()
		if m != nil {
			offset, _ := m.Headers["x-stream-offset"].(int64)
			if offset >= end || m.Job() == w.Mark {
				break
			}
			if offset < next {
				w.discard(w.draw(l.consumerWindow, m.DeliveryTag, 0), keeping)
			} else {
				w.handle(l, m)
				next = offset + 1
			}
		} else if !open {
			w.halt(errCancelledByBroker)
		}
		w.watch()
		w.collect()
		if m == nil {
			w.settle()
		}
		w.acknowledge(l, m == nil)
		if m != nil || w.halted {
			continue
		}
		w.awaitStream(l, counted)
	}
	w.settle()
	return next
}

// awaitStream waits for the next delivery, and ends the walk if none comes. counted is what the
// stream said that it had. That is too low for a stream that has just grown.
func (w *walk) awaitStream(l *lane, counted int) {
	silence := streamSilence
	switch {
	case w.seen < counted:
		silence = replicaLag
	case w.seen == counted && counted > 0:
		silence = streamSilenceAtCount
	}
	select {
	case <-l.inbox.arrived:
		return
	case <-w.ctx.Done():
		return
	case <-time.After(silence):
	}
	// The answer comes behind any delivery that a slow network or a busy broker has held up.
	_, err := l.count()
	w.check(err)
	select {
	case <-l.inbox.arrived:
		return
	case <-time.After(idleTick):
	}
	w.lapOver = true
	if w.seen < counted {
		w.stop(Stop(protocol.StoppedIdle))
	} else {
		w.counts.Total = w.seen
	}
}

// openStream attaches a reader, or halts the walk.
func (w *walk) openStream(offset string, prefetch int) *lane {
	l, err := w.subscribe(subscription{prefetch: prefetch, streamOffset: offset, overAMQP10: w.expectsAMQP10 && w.speaksAMQP10()}, math.MaxInt/2)
	w.check(err)
	return l
}
