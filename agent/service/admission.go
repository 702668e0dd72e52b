package service

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// maxWork and maxStatus are for one caller. All callers together get half as much again, so one leaves room for others.
	maxWork   = 160
	maxStatus = 512
	// Commands over freeBytes share maxCommandBytes. The smaller are bounded by their number.
	freeBytes       = 16 << 10
	maxCommandBytes = 4 * protocol.MaxCommandBytes
	// valueWeight makes a command with the most values weigh as much as one with the most bytes.
	valueWeight = protocol.MaxCommandBytes / protocol.MaxCommandValues
	// In each class, maxLargeResults commands at a time may gather more than smallResult bytes.
	maxLargeResults = 4
	smallResult     = mgmt.SmallResponse
	// turnPatience is how long a command waits for its turn to do so.
	turnPatience = 10 * time.Second
)

var (
	errOverloaded = protocol.Errorf(protocol.CodeOverloaded, "the agent has too many commands in hand").
			WithHint("nothing ran; send the command again in a moment")
	errNoTurn = protocol.Errorf(protocol.CodeOverloaded, "the agent has too many large replies in hand").
			WithHint("send the command again in a moment, or ask for less")
)

// admission bounds the commands in hand. Status commands are a class of their
// own, so that they never wait behind the work that they are about.
type admission struct {
	mutex        sync.Mutex
	work, status class
	bytes        int
	// decoding lets one heavy command be decoded at a time, since that takes several times what it then keeps.
	decoding sync.Mutex
}

type class struct {
	limit, used  int
	byCaller     map[string]int
	largeResults *semaphore.Weighted
}

func newAdmission() *admission {
	newClass := func(limit int) class {
		return class{limit: limit, byCaller: map[string]int{}, largeResults: semaphore.NewWeighted(maxLargeResults)}
	}
	return &admission{work: newClass(maxWork), status: newClass(maxStatus)}
}

// admit makes room for a command and sets its Leave, or refuses it at once.
func (a *admission) admit(c *Command) error {
	class, caller, bytes := a.classOf(c.Spec), c.given.Caller, c.weight
	if bytes <= freeBytes {
		bytes = 0
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if class.byCaller[caller] >= class.limit || class.used >= class.limit*3/2 || a.bytes+bytes > maxCommandBytes {
		return errOverloaded
	}
	a.count(class, caller, 1, bytes)
	c.Leave = sync.OnceFunc(func() {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.count(class, caller, -1, -bytes)
	})
	return nil
}

func (a *admission) count(class *class, caller string, commands, bytes int) {
	a.bytes += bytes
	class.used += commands
	class.byCaller[caller] += commands
	if class.byCaller[caller] == 0 {
		delete(class.byCaller, caller)
	}
}

func (a *admission) running() int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.work.used + a.status.used
}

func (a *admission) classOf(spec *protocol.Spec) *class {
	if spec.Status {
		return &a.status
	}
	return &a.work
}

// reservation is one command's turn to gather a large result, which it keeps until its
// reply has left. No command needs a second turn, so two never wait for each other.
type reservation struct {
	turns *semaphore.Weighted

	mutex sync.Mutex
	held  bool
}

// reserve is an ops.Call's Reserve.
func (r *reservation) reserve(ctx context.Context, bytes int) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if bytes <= smallResult || r.turns == nil || r.held {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, turnPatience, errNoTurn)
	defer cancel()
	if r.turns.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	r.held = true
	return nil
}

// release gives the turn back, and makes sure that a straggling reader takes no other.
func (r *reservation) release() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.held {
		r.turns.Release(1)
	}
	r.turns, r.held = nil, false
}
