package agent

import (
	"strings"
	"sync"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/bulk"
	"github.com/warrener/warrener/protocol"
)

const (
	// maxTurns bounds the commands in the process, refused ones included. Past it they wait in the queue.
	maxTurns = 4096
	// maxWork and maxStatus are for one caller. All callers together get half as much again, so one leaves room for others.
	maxWork   = 160
	maxStatus = 512
	// Commands over freeBytes share maxCommandBytes. The smaller are bounded by their number.
	freeBytes       = 16 << 10
	maxCommandBytes = 4 * protocol.MaxCommandBytes
	// maxLargeReplies is for each lane.
	maxLargeReplies = 4
	// throttleStep is under the time that would make the connection miss a heartbeat.
	throttleStep = 500 * time.Millisecond
)

var errOverloaded = protocol.Errorf(protocol.CodeOverloaded, "the agent has too many commands in hand").
	WithHint("nothing ran; send the command again in a moment")

// admission bounds the commands in hand. Status commands have a lane of their
// own, so that they never wait behind the work that they are about.
type admission struct {
	turns chan struct{}

	mutex        sync.Mutex
	work, status lane
	bytes        int
}

type lane struct {
	limit, used int
	byCaller    map[string]int
	large       bulk.Places
}

func newLane(limit int) lane {
	return lane{limit: limit, byCaller: map[string]int{}, large: bulk.NewPlaces(maxLargeReplies)}
}

func newAdmission() *admission {
	return &admission{turns: make(chan struct{}, maxTurns), work: newLane(maxWork), status: newLane(maxStatus)}
}

// awaitTurn slows the connection while it waits, since the library would buffer a whole prefetch of any size.
func (a *admission) awaitTurn(conn *broker.Conn) {
	select {
	case a.turns <- struct{}{}:
		return
	default:
	}
	resumed := make(chan struct{})
	conn.Throttle(func() {
		select {
		case <-resumed:
		case <-time.After(throttleStep):
		}
	})
	a.turns <- struct{}{}
	conn.Throttle(nil)
	close(resumed)
}

func (a *admission) endTurn() { <-a.turns }

// admit makes room for a command, or refuses it at once. leave may be called twice.
func (a *admission) admit(spec *protocol.Spec, caller string, bytes int) (leave func(), err error) {
	lane := a.laneOf(spec)
	if bytes <= freeBytes {
		bytes = 0
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if lane.byCaller[caller] >= lane.limit || lane.used >= lane.limit*3/2 || a.bytes+bytes > maxCommandBytes {
		return nil, errOverloaded
	}
	a.count(lane, caller, 1, bytes)
	return sync.OnceFunc(func() {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.count(lane, caller, -1, -bytes)
	}), nil
}

func (a *admission) count(lane *lane, caller string, commands, bytes int) {
	a.bytes += bytes
	lane.used += commands
	if lane.byCaller[caller] += commands; lane.byCaller[caller] == 0 {
		delete(lane.byCaller, caller)
	}
}

func (a *admission) running() int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.work.used + a.status.used
}

func (a *admission) laneOf(spec *protocol.Spec) *lane {
	if spec == protocol.Ping.Spec || strings.HasPrefix(spec.Name, "jobs.") || strings.HasPrefix(spec.Name, "ship.") {
		return &a.status
	}
	return &a.work
}

// gathers reports whether a method reads its result into memory, however large that is.
// The others that read a queue are bounded by the hold budget, and may run for hours.
func gathers(spec *protocol.Spec) bool {
	return spec == protocol.MessagesList.Spec || !spec.Changes && spec.Target != protocol.TargetQueue
}
