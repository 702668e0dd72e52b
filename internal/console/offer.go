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
	Action       string
	Fields       url.Values
}

func acceptedCosts(form url.Values) protocol.Run {
	return protocol.Run{Force: form.Has(fieldForce), Rotate: form.Has(fieldRotate)}
}

func fieldsOf(accepted protocol.Run) url.Values {
	fields := url.Values{}
	if accepted.Force {
		fields.Set(fieldForce, "true")
	}
	if accepted.Rotate {
		fields.Set(fieldRotate, "true")
	}
	return fields
}

// offerToForce returns nil unless force would overcome the refusal, whose own text gives the cost.
func offerToForce(action string, accepted protocol.Run, refusal *protocol.Error) *offer {
	if refusal == nil || !refusal.Forceable || accepted.Force {
		return nil
	}
	accepted.Force = true
	return &offer{Button: "Accept that cost and read the queue", Action: action, Fields: fieldsOf(accepted)}
}

// offerToReadOn returns nil unless rotation would get further than the read that gave counts.
func offerToReadOn(action string, accepted protocol.Run, counts protocol.Counts) *offer {
	if !display.CanReadOn(counts) || accepted.Rotate {
		return nil
	}
	accepted.Rotate = true
	return &offer{Cost: display.ReadOnCost, Button: "Read on to the end", Action: action, Fields: fieldsOf(accepted)}
}
