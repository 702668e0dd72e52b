package console

import (
	"net/url"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// The fields of a form by which a person accepts the cost of a read. They count only in a
// POST, so that no link, bookmark or address from the history accepts one.
const (
	fieldForce  = "force"
	fieldRotate = "rotate"
)

// offer is a button that reads a queue again, at a cost.
type offer struct {
	Cost, Button string
	// Field is what the button adds to its form. Earlier are the costs that were accepted before.
	Field   string
	Earlier protocol.Run
}

// acceptedCosts adds those that a form accepts to the earlier ones.
func acceptedCosts(form url.Values, earlier protocol.Run) protocol.Run {
	return protocol.Run{Force: earlier.Force || form.Has(fieldForce), Rotate: earlier.Rotate || form.Has(fieldRotate)}
}

// offerToForce returns nil unless force would overcome the refusal, whose own text gives the cost.
func offerToForce(accepted protocol.Run, refusal *protocol.Error) *offer {
	if refusal == nil || !refusal.Forceable || accepted.Force {
		return nil
	}
	return &offer{Button: "Accept that cost and read the queue", Field: fieldForce, Earlier: accepted}
}

// offerToReadOn returns nil unless rotation would get further than the read that gave counts.
func offerToReadOn(accepted protocol.Run, counts protocol.Counts) *offer {
	if !display.CanReadOn(counts) || accepted.Rotate {
		return nil
	}
	return &offer{Cost: display.ReadOnCost, Button: "Read on to the end", Field: fieldRotate, Earlier: accepted}
}
