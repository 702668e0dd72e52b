package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/protocol"
)

const (
	// mostInAChange checksums of changeDigits each fit into one command.
	mostInAChange = 300_000
	changeDigits  = 24
	// mostListed of a change's messages are listed in its preview.
	mostListed = messagesOnAPage
)

// change is what a person means to do to some messages of a reading. It names them by checksum, and not by
// the filter that found them, so that no step of it can reach a message that the reading did not have.
type change struct {
	ID     string
	Asked  question
	Method *protocol.Spec
	Broker string
	Stream bool

	Checksums []string
	Cut       bool // more were selected than one change can cover
	Words     []string
	Listed    []listedRow
	// Editable is set if the body of the one message is being edited.
	Editable *display.Editable

	Form form
	// Accepted has the costs that the person agreed to for the dry run. They hold for its plan too.
	Accepted protocol.Run
	Counts   protocol.Counts // of its dry run
	Failure  *protocol.Error // of the dry run, or of a confirmation
	Busy     *protocol.Job   // the job that had the queue, if that is the failure
	Job      string          // once it has been confirmed
}

// listedRow names a message in a preview.
type listedRow struct{ Name, Gist string }

// methodFor finds the method that a verb stands for, among those that change a queue and can be previewed.
func methodFor(verb string) (*protocol.Spec, error) {
	methods := protocol.Methods()
	found := slices.IndexFunc(methods, func(m *protocol.Spec) bool {
		return m.Verb == verb && m.Changes && m.Target == protocol.TargetQueue && m.Takes("plan")
	})
	if found < 0 {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%.40q is not an action on a queue", verb)
	}
	return methods[found], nil
}

// selected finds what a link or the list's form picks: ticked messages, or all that the question matches.
func (c *console) selected(asked question, query url.Values) (*saved, protocol.Selection, error) {
	last, err := c.readings.savedOf(asked.location)
	switch {
	case err != nil:
		return nil, protocol.Selection{}, err
	case query.Has("message"):
		return last, protocol.Selection{Checksums: query["message"]}, nil
	case !query.Has("all"):
		return nil, protocol.Selection{}, protocol.Errorf(protocol.CodeBadRequest, "no message is ticked").WithHint("go back, and tick at least one")
	case asked.Reading != last.ID:
		return nil, protocol.Selection{}, protocol.Errorf(protocol.CodePlanExpired, "the queue has been read again since that page was shown").
			WithHint("it may hold messages that you have not seen; go back, reload the page and choose again")
	}
	selection, err := asked.selection()
	return last, selection, err
}

// begin fixes the messages of a change, and leads to its preview or, if there is more to say first, to its options.
func (c *console) begin(ctx context.Context, query url.Values) (view, error) {
	chosen := change{Asked: c.questionOf(query), Broker: c.client.Broker()}
	last, selection, err := c.selected(chosen.Asked, query)
	if err == nil {
		chosen.Method, err = methodFor(query.Get("action"))
	}
	if err == nil {
		err = chosen.fix(ctx, last, selection)
	}
	if err != nil {
		return view{}, err
	}
	chosen.Form = form{}.with(query)
	if chosen.Sends() && chosen.Form["to"] == "" {
		chosen.Form["to"] = toQueue
		if chosen.Method.FindsDestinations {
			chosen.Form["to"] = toOrigin
		}
	}
	if query.Has("edit") {
		if err := c.prepareEdit(ctx, &chosen, last); err != nil {
			return view{}, err
		}
	}
	if chosen.Editable != nil || chosen.Form["to"] == toQueue {
		return c.changes.add(chosen, "/options"), nil
	}
	return c.dryRun(ctx, chosen), nil
}

func (c *change) fix(ctx context.Context, last *saved, selection protocol.Selection) error {
	if selection.Checksums == nil {
		c.Words, selection.Limit = c.Asked.Words(), mostInAChange+1
	}
	checksums, err := last.Checksums(ctx, selection)
	if err != nil {
		return err
	}
	if len(checksums) == 0 {
		return protocol.Errorf(protocol.CodeMessageNotFound, "none of those messages is in the reading any more").WithHint("open the queue again")
	}
	for _, checksum := range checksums[:min(len(checksums), mostInAChange)] {
		c.Checksums = append(c.Checksums, strings.Clone(checksum[:changeDigits]))
	}
	c.Cut, c.Stream = len(checksums) > mostInAChange, last.Counts.Stream
	c.Accepted.Rotate = last.Accepted.Rotate // whoever read on was told that a change must go as far
	first := protocol.Selection{Checksums: c.Checksums[:min(len(c.Checksums), mostListed)]}
	answer, err := last.Ask(ctx, reading.Question{Selection: first, Count: mostListed, MaxBody: excerptBytes})
	for _, m := range answer.Messages {
		row := messageRow{Message: m}
		c.Listed = append(c.Listed, listedRow{row.Name(), row.Gist()})
	}
	return err
}

// Unlisted is how many of the messages the preview does not name.
func (c change) Unlisted() int { return len(c.Checksums) - len(c.Listed) }

// Sends reports whether the messages go to a place of the person's choice.
func (c change) Sends() bool { return c.Method.Takes("to_queue") }

// Verb is what the change does, as a person would say it.
func (c change) Verb() string { return display.Verb(c.Method, protocol.Counts{Stream: c.Stream}) }

// Title is the verb as a heading has it.
func (c change) Title() string { return display.Capitalise(c.Verb()) }

// Destination puts the chosen one into words.
func (c change) Destination() string {
	switch to := c.Form["to"]; {
	case to == toOrigin:
		return "the queue where each message failed"
	case to == toOriginExchange:
		return "each message's original exchange, and so every queue bound to it"
	case to == toQueue && c.Form["keep_routing_key"] != "":
		return "queue " + c.Form["to_queue"] + ", each with its own routing key"
	case to == toQueue:
		return "queue " + c.Form["to_queue"]
	case to == toExchange:
		return "exchange " + c.Form["to_exchange"] + ", with the routing key " + cmp.Or(c.Form["to_routing_key"], "that each message has")
	}
	return ""
}

// Deletes reports whether the messages leave the queue for no destination.
func (c change) Deletes() bool { return c.Method.Removes && !c.Sends() }
