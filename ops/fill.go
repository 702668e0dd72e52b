package ops

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// fill is what a destination holds: as last measured, plus what was sent since.
type fill struct {
	depth, bytes int64
	measured     time.Time
	weighed      bool      // bytes is known
	largest      int64     // of the messages sent
	watched      time.Time // statistics from before then may miss what it holds
}

const fillsKept = 1024

// fills passes a fill on to the operation that follows at once, as an import's
// next batch does. Otherwise each would wait for the statistics to show the last.
type fills struct {
	byQueue *lru.Cache[[2]string, fill]
	maxGap  time.Duration // between two counts
}

func newFills() fills {
	byQueue, _ := lru.New[[2]string, fill](fillsKept) // only a size below 1 fails
	return fills{byQueue, time.Second}
}

func (f fills) leave(d *destination) {
	if d.MaxLengthBytes != nil {
		f.byQueue.Add([2]string{d.Vhost, d.Name}, d.fill)
	}
}

func (f fills) resume(d *destination) {
	if last, ok := f.byQueue.Get([2]string{d.Vhost, d.Name}); ok && time.Since(last.measured) < f.maxGap {
		d.fill = last
		d.measured = time.Time{} // it is counted again before the first message
	}
}
