package destination

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// depthPoll is how often a job that waits for a destination to drain looks at it.
	depthPoll = 20 * time.Millisecond
	// burst is how much of a second's messages may go out together.
	burst = 0.02
)

// Pace lets a copy go once its destinations have room for it and the job's pacing allows.
type Pace struct {
	set      *Set
	maxDepth int64
	limiter  *rate.Limiter // nil without a rate
	ahead    int
}

// Pace returns the Pace for copies to the Set's queues. With the zero Pacing it never waits, but still fails where there is no room.
func (s *Set) Pace(pacing protocol.Pacing) *Pace {
	p := &Pace{set: s, maxDepth: int64(pacing.MaxDestinationDepth), ahead: min(pacing.MaxDestinationDepth, broker.Window)}
	if pacing.Rate > 0 {
		size := int(min(pacing.Rate*burst, broker.Window)) + 1
		p.limiter = rate.NewLimiter(rate.Limit(pacing.Rate), size)
		p.limiter.AllowN(time.Now(), size-1) // no head start
		if inTwoSeconds := int(min(2*pacing.Rate, broker.Window-1)) + 1; p.ahead == 0 || inTwoSeconds < p.ahead {
			p.ahead = inTwoSeconds
		}
	}
	return p
}

// Ahead is about how many copies can go out in the next moments, or zero if Delay never waits.
func (p *Pace) Ahead() int { return p.ahead }

// Delay is how long to wait before asking again about m, which goes to queues, or zero to send it now.
// settle waits until every copy sent so far has its outcome.
func (p *Pace) Delay(ctx context.Context, m *broker.Message, queues []string, settle func()) (time.Duration, error) {
	if p.limiter != nil {
		if missing := 1 - p.limiter.Tokens(); missing > 0 {
			return time.Duration(missing/float64(p.limiter.Limit())*float64(time.Second)) + 1, nil
		}
	}
	for _, name := range queues {
		q, err := p.set.queue(ctx, name)
		if errors.Is(err, protocol.CodeQueueNotFound) {
			continue // If no sibling takes the copy, the broker returns it.
		} else if err != nil {
			return 0, err
		}
		if wait, err := p.mustWait(ctx, q, m, settle); err != nil {
			return 0, err
		} else if wait {
			return depthPoll, nil
		}
	}
	return 0, nil
}

func (p *Pace) mustWait(ctx context.Context, q *queue, m *broker.Message, settle func()) (bool, error) {
	switch {
	case p.set.isSource(q):
		return false, p.set.use.IntoSource(m)
	case q.Type == mgmt.Stream:
		return false, nil
	case p.maxDepth == 0:
		return false, q.gauge.Admit(ctx, m, settle)
	}
	// The job waits at the queue's own limit too, if that is lower.
	reached, err := q.gauge.Reached(ctx, min(p.maxDepth, *cmp.Or(q.MaxLength, &p.maxDepth)), settle)
	if err != nil || reached {
		return reached, err
	}
	err = q.gauge.Admit(ctx, m, settle)
	if errors.Is(err, protocol.CodeDestinationFull) && q.gauge.Depth() > 0 {
		return true, nil // The queue is at its limit in bytes.
	}
	return false, err
}

// Sent books a copy that Delay has let go.
func (p *Pace) Sent(m *broker.Message, queues []string) {
	if p.limiter != nil {
		p.limiter.Reserve()
	}
	for _, name := range queues {
		p.set.queues[name].gauge.Add(m)
	}
}
