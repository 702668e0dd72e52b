package watch

import (
	"testing"
	"time"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

var epoch = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// moment is what the broker says some seconds after the first reading, and whether that must lead to another.
type moment struct {
	seconds         int
	ready, messages int
	traffic         mgmt.Traffic
	read            bool
}

func TestAQueueIsReadWhenItMayHaveChangedAndOnlyThen(t *testing.T) {
	t.Parallel()
	classic, quorum := mgmt.Queue{Type: mgmt.Classic}, mgmt.Queue{Type: mgmt.Quorum, DeliveryLimit: new(int64(20))}
	refusal := protocol.Errorf(protocol.CodeUnsupportedQueue, "not free")
	// The first reading finds five messages of 100 bytes, of which the statistics do not know yet.
	settled := mgmt.Traffic{Messages: 5, Bytes: 500}
	with := func(change func(*mgmt.Traffic)) mgmt.Traffic {
		changed := settled
		change(&changed)
		return changed
	}
	consumed := func(n int) mgmt.Traffic { return with(func(t *mgmt.Traffic) { t.Published, t.Consumed = n, n }) }
	published := func(n int) mgmt.Traffic { return with(func(t *mgmt.Traffic) { t.Published = n }) }
	bytes := func(n int64) mgmt.Traffic { return with(func(t *mgmt.Traffic) { t.Bytes = n }) }
	for name, test := range map[string]struct {
		settings        mgmt.Queue
		late, brokenOff bool
		rotated         int
		err             error
		moments         []moment
	}{
		"late statistics of what was read": {settings: classic, moments: []moment{
			{1, 5, 5, mgmt.Traffic{}, false}, {15, 5, 5, mgmt.Traffic{Messages: 3, Bytes: 300}, false}, {20, 5, 5, published(5), false}, {1e6, 5, 5, published(5), false},
		}},
		"an arrival":                 {settings: classic, moments: []moment{{1, 6, 6, settled, true}}},
		"another look holds them":    {settings: classic, moments: []moment{{1, 0, 5, settled, false}}},
		"one consumed, one arrived":  {settings: classic, moments: []moment{{7, 5, 5, consumed(1), true}}},
		"purged and published anew":  {settings: classic, moments: []moment{{60, 5, 5, settled, false}, {70, 5, 5, published(5), true}}},
		"purged and dead-lettered":   {settings: classic, moments: []moment{{5, 5, 5, bytes(620), false}, {15, 5, 5, bytes(620), true}}},
		"bytes that include headers": {settings: quorum, moments: []moment{{15, 5, 5, bytes(900), false}, {30, 5, 5, bytes(910), true}}},
		"its own rotation":           {settings: quorum, rotated: 5, moments: []moment{{7, 5, 5, consumed(5), false}, {9, 5, 5, consumed(6), true}}},
		"a late depth":               {settings: quorum, late: true, moments: []moment{{3, 2, 2, settled, false}, {13, 6, 6, settled, true}}},
		"reading a stream":           {settings: mgmt.Queue{Type: mgmt.Stream}, moments: []moment{{20, 5, 5, mgmt.Traffic{Messages: 5, Consumed: 5}, false}}},
		"room to spare":              {settings: mgmt.Queue{MaxLength: new(int64(6))}, moments: []moment{{1e6, 5, 5, settled, false}}},
		"a full queue, ever less often": {settings: mgmt.Queue{MaxLength: new(int64(5))}, moments: []moment{
			{2, 5, 5, settled, true}, {5, 5, 5, settled, false}, {6, 5, 5, settled, true}, {13, 5, 5, settled, false},
		}},
		"all have expired": {settings: mgmt.Queue{MessageTTL: new(time.Minute)}, moments: []moment{{59, 5, 5, settled, false}, {62, 5, 5, settled, true}}},
		"a refusal is tried again": {settings: quorum, err: refusal, moments: []moment{
			{2, 5, 5, settled, true}, {4, 5, 5, settled, false}, {1e4, 5, 5, settled, true}, {1e4 + 301, 5, 5, settled, true},
		}},
		"but not so as to renew a lease": {settings: mgmt.Queue{Expires: new(time.Hour)}, err: refusal, moments: []moment{{3600, 5, 5, settled, false}}},
		"nor at the cost of a message that cannot be read": {settings: quorum, err: refusal, brokenOff: true, moments: []moment{
			{1e6, 6, 6, settled, false}, {2e6, 4, 4, settled, true},
		}},
	} {
		var c changes
		read := func(now signs) {
			counts := protocol.NewCounts()
			counts.Total, counts.Complete, counts.Rotated = now.ready, test.err == nil, test.rotated
			if test.err != nil && !test.brokenOff {
				counts = protocol.Counts{}
			}
			c.record(now, outcome{began: now.at, ended: now.at, counts: counts, bodyBytes: 500, contents: 1, err: test.err})
		}
		read(signs{settings: test.settings, ready: 5, messages: 5, at: epoch})
		for _, m := range test.moments {
			at := epoch.Add(time.Duration(m.seconds) * time.Second)
			now := signs{settings: test.settings, ready: m.ready, messages: m.messages, current: !test.late, at: at, traffic: &m.traffic, trafficAt: at}
			if found := c.found(now); found != m.read {
				t.Errorf("%s: after %d s, a reading is needed: %v", name, m.seconds, found)
			}
			if m.read {
				read(now)
			}
		}
	}
}
