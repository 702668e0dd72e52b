package destination

import (
	"context"
	"errors"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/protocol"
)

// Forecast counts how many of a dry run's copies their destinations have room for.
type Forecast struct {
	set     *Set
	fits    int
	limited bool // some destination has a length limit
	full    bool // a copy did not fit, and the real run would stop there
}

// Forecast returns an empty Forecast for copies to the Set's queues.
func (s *Set) Forecast() *Forecast { return &Forecast{set: s} }

// Add takes the next copy, which would go to queues.
func (f *Forecast) Add(ctx context.Context, m *broker.Message, queues []string) error {
	for _, name := range queues {
		q := f.set.queues[name]
		if f.full || errors.Is(q.refusal, protocol.CodeQueueNotFound) || !q.gauge.Limited() {
			continue
		}
		f.limited = true
		if f.set.isSource(q) && !f.set.use.KeepsOriginals {
			continue // The copy takes its original's place.
		}
		fits, err := q.gauge.Plan(ctx, m)
		if err != nil {
			return err
		}
		f.full = !fits
	}
	if !f.full {
		f.fits++
	}
	return nil
}

// Fits is the number of copies before the first that has no room, or nil if no destination has a length limit.
func (f *Forecast) Fits() *int {
	if !f.limited {
		return nil
	}
	return &f.fits
}
