package reading

import (
	"slices"
	"time"

	"github.com/warrener/warrener/protocol"
)

// Histogram counts messages by the time of their failure, or else their timestamp.
type Histogram struct {
	Step time.Duration
	// Buckets reach from the oldest message to the newest with no gaps. Days begin at midnight UTC.
	Buckets []Bucket
	// Untimed counts the messages that have neither time.
	Untimed int
}

// Bucket is the time from From up to, but not including, To.
type Bucket struct {
	From, To time.Time
	Count    int
}

const (
	maxBuckets = 60
	hour       = 3600
	day        = 24 * hour
)

// steps are in seconds. Each is a multiple of the one before, so that buckets can be merged exactly.
var steps = []int64{
	1, 5, 15, 30, 60, 300, 900, 1800, hour, 3 * hour, 6 * hour, 12 * hour,
	day, 7 * day, 28 * day, 364 * day, 3640 * day, 36400 * day, 72800 * day,
}

// timeline makes a Histogram in one pass, by widening its buckets whenever they would be too many.
type timeline struct {
	step           int // an index into steps
	counts         map[int64]int
	oldest, newest int64
	untimed        int
}

func floor(seconds, step int64) int64 { return seconds - (seconds%step+step)%step }

func (t *timeline) add(at *protocol.Time) {
	if at == nil {
		t.untimed++
		return
	}
	seconds := at.Unix()
	if t.counts == nil {
		t.counts, t.oldest, t.newest = map[int64]int{}, seconds, seconds
	}
	if seconds < t.oldest || seconds > t.newest {
		t.oldest, t.newest = min(t.oldest, seconds), max(t.newest, seconds)
		t.widen()
	}
	t.counts[floor(seconds, steps[t.step])]++
}

func (t *timeline) widen() {
	// The widest step covers all the years that a time can have.
	fitting := slices.IndexFunc(steps, func(step int64) bool { return floor(t.newest, step)-floor(t.oldest, step) < maxBuckets*step })
	if fitting <= t.step {
		return
	}
	merged := map[int64]int{}
	for start, count := range t.counts {
		merged[floor(start, steps[fitting])] += count
	}
	t.step, t.counts = fitting, merged
}

func (t *timeline) histogram() Histogram {
	step := steps[t.step]
	h := Histogram{Step: time.Duration(step) * time.Second, Untimed: t.untimed}
	for start := floor(t.oldest, step); t.counts != nil && start <= t.newest; start += step {
		h.Buckets = append(h.Buckets, Bucket{From: time.Unix(start, 0).UTC(), To: time.Unix(start+step, 0).UTC(), Count: t.counts[start]})
	}
	return h
}
