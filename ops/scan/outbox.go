package scan

import (
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/destination"
)

// outbox has the copies of a walk that still lack an outcome.
type outbox struct {
	// near publishes in the source's vhost. far takes the copies that the user asked for, if those go elsewhere.
	near, far outlet
	// backups are the entries whose backup is due to be sent, oldest first.
	backups []*entry
}

// outlet is a publisher, which is nil until a copy is sent.
type outlet struct {
	publisher
	link *destination.Link // nil for the source's vhost
}

func (b *outbox) unconfirmed() int { return b.near.pending() + b.far.pending() + len(b.backups) }

func (b *outbox) flush() {
	for _, o := range [...]*outlet{&b.far, &b.near} {
		if o.pending() > 0 {
			o.Flush()
		}
	}
}

func (o *outlet) pending() int {
	if o.publisher == nil {
		return 0
	}
	return o.Pending()
}

// ready is closed once the oldest outcome is known. With none pending it is nil.
func (o *outlet) ready() <-chan struct{} {
	if o.publisher == nil {
		return nil
	}
	return o.Ready()
}

// cause says why an outcome is unknown, and is nil for any other.
func (o *outlet) cause(outcome broker.Outcome) error {
	if outcome != broker.Unknown {
		return nil
	}
	return o.blame(o.Err())
}

// blame makes a failure name the place where it happened, if that is not the source's.
func (o *outlet) blame(err error) error {
	if o.link == nil {
		return err
	}
	return o.link.Blame(err)
}
