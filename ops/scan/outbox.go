package scan

import (
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
)

// outbox has the copies of a walk that still lack an outcome.
type outbox struct {
	// near publishes in the source's vhost. far takes the copies that the user asked for, if those go elsewhere.
	near, far pipeline
	// backups are the entries whose backup is due to be sent, oldest first.
	backups []*entry
}

// pipeline is the way of copies to one vhost. Its publisher is nil until a copy is sent.
type pipeline struct {
	publisher
	link *destination.Link // nil for the source's vhost
}

func (b *outbox) unconfirmed() int { return b.near.pending() + b.far.pending() + len(b.backups) }

func (b *outbox) flush() {
	for _, p := range [...]*pipeline{&b.far, &b.near} {
		if p.pending() > 0 {
			p.Flush()
		}
	}
}

func (p *pipeline) pending() int {
	if p.publisher == nil {
		return 0
	}
	return p.Pending()
}

// ready is closed once the oldest outcome is known. With none pending it is nil.
func (p *pipeline) ready() <-chan struct{} {
	if p.publisher == nil {
		return nil
	}
	return p.Ready()
}

// cause says why an outcome is unknown, and is nil for any other.
func (p *pipeline) cause(outcome broker.Outcome) error {
	if outcome != broker.Unknown {
		return nil
	}
	return p.blame(p.Err())
}

// blame makes a failure name the place where it happened, if that is not the source's.
func (p *pipeline) blame(err error) error {
	if p.link == nil {
		return err
	}
	return p.link.Blame(err)
}
