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
	// The first message that a reader at the tail gets is the first that came after the start.
	tail, l := w.openStream("next", 1), w.openStream("first", streamPrefetch)
	end := int64(math.MaxInt64)
	for w.wantsMore() {
		if later, _ := tail.inbox.take(); later != nil {
			end, _ = later.Headers["x-stream-offset"].(int64)
		}
		m, open := l.inbox.take()
		if m != nil {
			if offset, _ := m.Headers["x-stream-offset"].(int64); offset >= end || m.Job() == w.Mark {
				break
			}
			w.handle(l, m)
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
	w.counts.Total = max(w.counts.Total, w.seen)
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
	l, err := w.subscribe(subscription{prefetch: prefetch, streamOffset: offset}, math.MaxInt/2)
	w.check(err)
	return l
}
