package origin_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// across moves a message along places, each a vhost or "vhost@broker", into queue at each.
func (f found) across(queue string, places ...string) found {
	for i, to := range places[1:] {
		var way origin.Crossing
		way.FromVhost, way.FromBroker, _ = strings.Cut(places[i], "@")
		way.ToVhost, way.ToBroker, _ = strings.Cut(to, "@")
		if way.FromBroker == way.ToBroker {
			way.FromBroker, way.ToBroker = "", ""
		}
		// A mark after the name tells apart two clusters that call themselves the same.
		way.FromBroker, way.ToBroker = strings.TrimSuffix(way.FromBroker, "'"), strings.TrimSuffix(way.ToBroker, "'")
		moved := found{queue, "", queue, f.with(nil).headers}
		(&origin.Mover{Crossing: way}).Record(f.delivery(), f.queue, []string{queue}, moved.headers)
		f = moved
	}
	return f
}

func TestAMoveElsewhereNeverLeadsARequeueToANamesake(t *testing.T) {
	const foreign = protocol.SkippedForeignOrigin
	rejection := died("work", "rejected", "shop", "k")
	failed, healthy := found{"dlq", "dlx", "k", deaths(rejection)}, found{"work", "shop", "k", amqp.Table{}}
	diesThere := func(queue, reason string) found {
		return found{"holding", "dlx", "k", failed.across(queue, "a", "b").headers}.with(deaths(died(queue, reason, "", queue), rejection))
	}
	for name, test := range (fates{
		"another vhost":                       {failed.across("dlq", "a", "b"), foreign},
		"and on within it":                    {failed.across("dlq", "a", "b").movedTo("parked"), foreign},
		"and saved from there":                {found{protocol.DefaultNames.Saved("dlq"), "", "k", failed.across("dlq", "a", "b").headers}, foreign},
		"and on to a third":                   {failed.across("dlq", "a", "b", "c"), foreign},
		"and back":                            {failed.across("dlq", "a", "b", "c", "a"), "work"},
		"the same vhost of another broker":    {failed.across("dlq", "a@x", "a@y"), foreign},
		"a broker of the same name":           {failed.across("dlq", "a@x", "a@x'"), foreign},
		"its vhost's namesake there":          {failed.across("dlq", "a@x", "b@x'", "a@x'"), foreign},
		"back to its broker":                  {failed.across("dlq", "a@x", "b@y", "c@x"), foreign},
		"back to its broker, then its vhost":  {failed.across("dlq", "a@x", "b@y", "c@x", "a@x"), "work"},
		"one that never failed":               {healthy.across("parked", "a", "b"), foreign},
		"one that never failed, moved back":   {healthy.across("parked", "a", "b", "a"), "work"},
		"it expired from where it was put":    {diesThere("parked", "expired"), foreign},
		"it expired, and was then moved":      {diesThere("parked", "expired").movedTo("dlq"), foreign},
		"it failed again there":               {diesThere("work", "rejected"), "work"},
		"it failed there, and was then moved": {diesThere("work", "rejected").movedTo("dlq"), "work"},
	}) {
		if got := test.fate(&origin.Finder{Topology: shop()}); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestUnmoveRestoresTheRecordAndTheRouteWhateverTheirBytes(t *testing.T) {
	const odd = "a b&key=c,%\xff+"
	message := found{odd, "x" + odd, "k" + odd, amqp.Table{}}
	for moves := range 7 {
		moved := found{odd + "2", "", strings.Repeat(odd, moves), message.with(nil).headers}
		(&origin.Mover{Job: "j"}).Record(message.delivery(), message.queue, []string{"other", moved.queue}, moved.headers)
		wantEqual(t, "job and source", []string{origin.MovedBy(moved.headers), origin.MovedFrom(moved.headers)}, []string{"j", odd})

		back := moved.with(nil).headers
		exchange, key := origin.Unmove(&amqp.Publishing{Headers: back})

		wantEqual(t, "route", []string{exchange, key}, []string{message.exchange, message.key})
		if moves <= 4 {
			wantEqual(t, "headers", back, message.headers)
		} else if records := strings.Fields(moved.headers[protocol.HeaderMoved].(string)); len(records) != 5 {
			t.Errorf("the header has grown to %q", records)
		}
		message = moved
	}
}
