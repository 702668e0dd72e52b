package console

import (
	"cmp"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// groupsInSight are shown at once. The others are folded away, so that the messages stay near.
const groupsInSight = 6

// groupRow is one kind of message.
type groupRow struct {
	protocol.Group
	// Only is the page's question, narrowed to the group.
	Only    question
	Saved   *saved
	Name    string
	Place   string // the reason and the origin queue
	Percent int
}

// groupRows are a page's groups.
type groupRows struct{ InSight, Folded []groupRow }

// Groups are the kinds of message among the matches, largest first.
func (p queuePage) Groups() groupRows {
	var rows []groupRow
	for _, group := range p.Answer.Summary.Groups {
		row := groupRow{Group: group, Saved: p.Saved, Percent: percent(group.Count, p.Answer.Matched)}
		label := ""
		if p.GroupBy == "" {
			row.Name, row.Place = causeOf(group)
			label = row.Name
			if row.Place != "" {
				label += " · " + row.Place
			}
		} else {
			row.Name = valueName(group.Key[0])
			label = p.GroupedBy() + ": " + row.Name
		}
		row.Only = p.And(group.Where, label)
		rows = append(rows, row)
	}
	cut := min(len(rows), groupsInSight)
	return groupRows{rows[:cut], rows[cut:]}
}

// grouping is a way to group that the page offers by name.
type grouping struct{ Name, Expression string }

var groupings = []grouping{{"Cause", ""}, {"Failed in", "origin.queue"}, {"Routing key", "routing_key"}, {"Type", "properties.type"}}

// Groupings are those that the page offers.
func (question) Groupings() []grouping { return groupings }

// GroupedBy names the question's grouping.
func (q question) GroupedBy() string {
	for _, known := range groupings {
		if known.Expression == q.GroupBy {
			return known.Name
		}
	}
	return q.GroupBy
}

// HasOrigin reports whether a requeue is worth offering. Where the origin is in doubt, the person names the queue.
func (g groupRow) HasOrigin() bool {
	return g.CanRequeue() || g.SkipReason != protocol.SkippedNoOrigin
}

// CanRequeue reports whether a requeue needs no further choices.
func (g groupRow) CanRequeue() bool { return display.CanRequeue(g.Group) }

// Obstacle says what a requeue would skip.
func (g groupRow) Obstacle() string { return display.Capitalise(display.Obstacle(g.Group)) }

func valueName(value *string) string {
	if value == nil {
		return "(not set)"
	}
	return cmp.Or(*value, "(empty)")
}

// causeOf words a group of the default summary, whose key is origin queue, reason and error.
func causeOf(group protocol.Group) (cause, place string) {
	var key [3]string
	for i, value := range group.Key {
		key[i] = *cmp.Or(value, new(""))
	}
	queue, reason, failure := key[0], key[1], key[2]
	switch route := display.Route(group); {
	case reason == protocol.ReasonMoved:
		place = "moved from " + queue
	case queue != "":
		place = "failed in " + queue
	case route != "":
		place = "sent to " + route
	}
	return errorOf(protocol.Origin{Error: failure, Reason: reason}), place
}

// brokerReasons stand in for the error text that RabbitMQ does not record.
var brokerReasons = map[string]string{
	"rejected":           "A consumer rejected it",
	"expired":            "Its time to live ran out",
	"maxlen":             "The queue was at its length limit",
	"delivery_limit":     "It was delivered too often",
	"failed":             "No error recorded",
	protocol.ReasonMoved: "No error recorded",
}

// errorOf says why a message failed.
func errorOf(origin protocol.Origin) string {
	return cmp.Or(origin.Error, brokerReasons[origin.Reason], origin.Reason, "No error recorded")
}
