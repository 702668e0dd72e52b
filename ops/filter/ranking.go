package filter

import (
	"cmp"
	"math"
	"slices"
	"time"

	"cel.dev/cel-go/common/types/ref"

	"github.com/warrener/warrener/protocol"
)

// maxTallies bounds a summary's memory to about 25 MiB.
const maxTallies = 400_000

// ranking finds the largest groups in one pass, with exact counts. Every group
// has a small tally under its key's hash, and only the leaders keep their keys:
// a group can only join them through a message, which brings the key along.
// No tally is ever dropped, so none can restart from a wrong count.
type ranking struct {
	size    int
	tallies map[uint64]tally
	leaders []leader // in no order; up to twice size
	leading map[uint64]bool
	reasons []string
	floor   int // size leaders have at least this count
}

type leader struct {
	hash  uint64
	keys  []key
	route *protocol.Route
}

type tally struct {
	count          int
	skipped        int32 // messages that a requeue would skip
	reason         int32 // why it would skip the first, as an index into reasons
	oldest, newest int64 // Unix microseconds
}

func newRanking(size int) ranking {
	return ranking{size: size, tallies: map[uint64]tally{}, leading: map[uint64]bool{}}
}

func (r *ranking) add(hash uint64, at *protocol.Time, obstacle string, values []ref.Val, route *protocol.Route) {
	t, known := r.tallies[hash]
	if !known {
		if len(r.tallies) == maxTallies {
			return
		}
		t = tally{oldest: math.MaxInt64, newest: math.MinInt64}
	}
	t.count++
	if at != nil {
		t.oldest, t.newest = min(t.oldest, at.UnixMicro()), max(t.newest, at.UnixMicro())
	}
	if obstacle != "" {
		if t.skipped == 0 {
			t.reason = r.reasonIndex(obstacle)
		}
		t.skipped++
	}
	r.tallies[hash] = t
	if t.count <= r.floor || r.leading[hash] {
		return
	}
	keys := make([]key, len(values))
	for i, value := range values {
		keys[i] = newKey(value)
	}
	r.leaders, r.leading[hash] = append(r.leaders, leader{hash, keys, route}), true
	if len(r.leaders) == 2*r.size {
		r.largest()
	}
}

func (r *ranking) reasonIndex(reason string) int32 {
	if !slices.Contains(r.reasons, reason) {
		r.reasons = append(r.reasons, reason)
	}
	return int32(slices.Index(r.reasons, reason))
}

// largest sorts the leaders, and drops all but size of them.
func (r *ranking) largest() []leader {
	slices.SortStableFunc(r.leaders, func(a, b leader) int { return cmp.Compare(r.tallies[b.hash].count, r.tallies[a.hash].count) })
	if len(r.leaders) > r.size {
		for _, dropped := range r.leaders[r.size:] {
			delete(r.leading, dropped.hash)
		}
		r.leaders = r.leaders[:r.size]
		r.floor = r.tallies[r.leaders[r.size-1].hash].count
	}
	return r.leaders
}

func (t tally) span() (oldest, newest *protocol.Time) {
	if t.oldest > t.newest {
		return nil, nil
	}
	return protocol.At(time.UnixMicro(t.oldest)), protocol.At(time.UnixMicro(t.newest))
}
