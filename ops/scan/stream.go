package scan

import (
	"math"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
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
		silence := streamSilence
		if counted > 0 && w.seen == counted {
			silence = streamSilenceAtCount
		}
		select {
		case <-l.inbox.arrived:
		case <-w.ctx.Done():
		case <-time.After(silence):
			w.lapOver = true
			w.counts.Total = w.seen
		}
	}
	w.settle()
	w.counts.Total = max(w.counts.Total, w.seen)
}

// openStream attaches a reader, or halts the walk.
func (w *walk) openStream(offset string, prefetch int) *lane {
	l, err := w.subscribe(subscription{prefetch: prefetch, streamOffset: offset}, math.MaxInt/2)
	w.check(err)
	return l
}
