package destination

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/capacity"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	// burst is how much of a second's messages may go out together.
	burst = 0.02
	// batchSeconds is for how long a paced job draws messages at a time. They are acknowledged together, so a crash duplicates that many.
	batchSeconds = 0.5
)

// Pace lets a copy go once its destinations have room for it and the job's pacing allows.
type Pace struct {
	set      *Set
	maxDepth int64
	limiter  *rate.Limiter // nil without a rate
	ahead    int
	heldUp   bool // the latest copy found a destination too deep or full
}

// Pace returns the Pace for copies to the Set's queues. With the zero Pacing it never waits, but still fails where there is no room.
func (s *Set) Pace(pacing protocol.Pacing) *Pace {
	p := &Pace{set: s, maxDepth: int64(pacing.MaxDestinationDepth), ahead: min(pacing.MaxDestinationDepth, broker.Window)}
	if pacing.Rate > 0 {
		size := int(min(pacing.Rate*burst, broker.Window)) + 1
		p.limiter = rate.NewLimiter(rate.Limit(pacing.Rate), size)
		p.limiter.AllowN(time.Now(), size-1) // no head start
		batch := int(min(pacing.Rate*batchSeconds, broker.Window-1)) + 1
		p.ahead = min(cmp.Or(p.ahead, batch), batch)
	}
	return p
}

// Explaining has report, which may be nil, also say when a destination holds the job up. The walk must be the one to call it.
func (p *Pace) Explaining(report func(protocol.Counts)) func(protocol.Counts) {
	if report == nil {
		return nil
	}
	return func(counts protocol.Counts) {
		if p.heldUp && counts.Waiting == "" {
			counts.Waiting = protocol.WaitingDestination
		}
		report(counts)
	}
}

// Ahead is about how many copies can go out in the next moments, or zero if Delay never waits.
func (p *Pace) Ahead() int { return p.ahead }

// Delay is how long to wait before asking again about m, which goes to queues, or zero to send it now.
// settle waits until every copy sent so far has its outcome.
func (p *Pace) Delay(ctx context.Context, m *broker.Message, queues []string, settle func()) (time.Duration, error) {
	for _, name := range queues {
		q, err := p.set.queue(ctx, name)
		if errors.Is(err, protocol.CodeQueueNotFound) {
			continue // If no sibling takes the copy, the broker returns it.
		} else if err != nil {
			return 0, p.set.Blame(err)
		}
		wait, err := p.mustWait(ctx, q, m, settle)
		if err != nil {
			return 0, p.set.Blame(err)
		} else if wait {
			p.heldUp = true
			return capacity.Poll, nil
		}
	}
	p.heldUp = false
	// The rate comes last, so that the gauges go on watching during a slow job's waits.
	if p.limiter != nil {
		if missing := 1 - p.limiter.Tokens(); missing > 0 {
			return min(time.Duration(missing/float64(p.limiter.Limit())*float64(time.Second))+1, time.Second), nil
		}
	}
	if source := p.set.queues[p.set.use.Source]; source != nil && source.spare != nil && slices.Contains(queues, source.Name) {
		return 0, source.spare.Take(m)
	}
	return 0, nil
}

func (p *Pace) mustWait(ctx context.Context, q *queue, m *broker.Message, settle func()) (bool, error) {
	switch {
	case p.set.isSource(q) || q.Type == mgmt.Stream:
		return false, nil
	case p.maxDepth == 0:
		return false, q.gauge.Await(ctx, m, settle)
	}
	reached, err := q.gauge.Reached(ctx, p.maxDepth, settle)
	if err != nil || reached {
		return reached, err
	}
	// The job waits at the queue's own limit too, unless no wait could help.
	verdict, err := q.gauge.Ask(ctx, m, settle)
	if err == nil && q.gauge.NeverFits(m) {
		err = q.gauge.Explain(verdict)
	}
	return verdict != capacity.Fits, err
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
