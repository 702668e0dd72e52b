package ops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

const (
	// depthPoll is how often a job that waits for a destination to drain looks at it.
	depthPoll = 20 * time.Millisecond
	// burst is how much of a second's messages may go out together.
	burst = 0.02
)

// pace lets a copy go once its destinations have room for it and the job's pacing allows.
type pace struct {
	outlet   *outlet
	maxDepth int64
	limiter  *rate.Limiter // nil without a rate
	ahead    int
}

func newPace(outlet *outlet, pacing protocol.Pacing) *pace {
	p := &pace{outlet: outlet, maxDepth: int64(pacing.MaxDestinationDepth), ahead: min(pacing.MaxDestinationDepth, broker.Window)}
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

func (p *pace) Ahead() int { return p.ahead }

func (p *pace) Delay(ctx context.Context, step scan.Step, settle func()) (time.Duration, error) {
	if p.limiter != nil {
		if missing := 1 - p.limiter.Tokens(); missing > 0 {
			return time.Duration(missing/float64(p.limiter.Limit())*float64(time.Second)) + 1, nil
		}
	}
	for _, name := range step.Queues {
		d, err := p.outlet.destination(ctx, name)
		if errors.Is(err, protocol.CodeQueueNotFound) {
			continue // if no sibling takes the copy, the broker returns it
		} else if err != nil {
			return 0, err
		}
		if p.maxDepth > 0 && !p.outlet.isSource(d) && d.Type != mgmt.Stream {
			// It waits at the queue's own limit too, if that is lower.
			most := min(p.maxDepth, *cmp.Or(d.MaxLength, &p.maxDepth))
			if d.depth >= most || time.Since(d.measured) > depthAge {
				if err := p.outlet.measure(ctx, d, settle); err != nil {
					return 0, err
				}
			}
			if d.depth >= most {
				return depthPoll, nil
			}
		}
		err = p.outlet.makeRoom(ctx, d, step.Copy, settle)
		if errors.Is(err, protocol.CodeDestinationFull) && p.maxDepth > 0 && d.depth > 0 && !p.outlet.isSource(d) {
			return depthPoll, nil // at its limit in bytes
		} else if err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (p *pace) Sent(step scan.Step) {
	if p.limiter != nil {
		p.limiter.Reserve()
	}
	for _, name := range step.Queues {
		d := p.outlet.destinations[name]
		size := p.outlet.weight(d, step.Copy)
		d.depth, d.bytes, d.largest = d.depth+1, d.bytes+size, max(d.largest, size)
	}
}
