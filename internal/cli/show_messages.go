package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

type fullFlag struct {
	Full bool `help:"Show properties, headers and the whole error and body."`
}

const (
	// fieldIndent is the width of a field's name with its margins.
	fieldIndent = 14
	barWidth    = 20
	// groupsShown is the default of --max-groups for people; JSON keeps the agent's.
	groupsShown = 20
)

// fieldWidth is the room for a field's value on one line.
func (s *session) fieldWidth() int { return max(cmp.Or(terminalWidth(s.Stdout), 160)-fieldIndent, 40) }

// field prints a named value: whole, or cut to one line.
func (s *session) field(name, value string, whole bool) {
	if value == "" {
		return
	}
	shown := lines(value)
	if !whole {
		shown = []string{cut(value, s.fieldWidth())}
	}
	for _, line := range shown {
		s.say("  %-*s  %s", fieldIndent-4, name, line)
		name = ""
	}
}

func (s *session) showList(c call, result *protocol.ListResult) {
	s.showMessages(result.Messages)
	s.say("%s of %s in %s.", display.Number(len(result.Messages)), display.Messages(result.Total), c.place())
	if result.Complete && result.Scanned < result.Total && c.selection().Limit == 0 && len(result.Messages) == protocol.DefaultListLimit {
		s.note("--limit shows more, and `warrener summary` counts them all.")
	}
}

func (s *session) showMessages(messages []protocol.Message) {
	for _, m := range messages {
		s.showMessage(m)
		s.say("")
	}
}

func (s *session) showMessage(m protocol.Message) {
	s.say("%s", m.Checksum)
	if o := m.Origin; o != nil {
		label, facts := originFacts(o)
		s.field(label, facts, false)
		s.field("came from", o.Elsewhere, false)
		s.field("error", o.Error, s.full)
	}
	s.field("id", m.Properties.MessageID, false)
	s.field("key", m.RoutingKey, false)
	if m.AMQP10 != nil && !s.full {
		s.field("subject", m.AMQP10.Subject, false)
	}
	if !s.full {
		s.field("body", display.BodyGist(m), false)
		return
	}
	s.field("exchange", m.Exchange, false)
	s.field("properties", strings.TrimPrefix(compactJSON(m.Properties), "{}"), true)
	if m.AMQP10 != nil {
		readable := *m.AMQP10
		readable.Sections = nil
		s.field("amqp10", compactJSON(readable), true)
	}
	var headers strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		fmt.Fprintf(&headers, "%s: %s\n", display.OneLine(name), compactJSON(m.Headers[name]))
	}
	s.field("headers", headers.String(), true)
	body := display.BodyOf(m)
	s.field("encoding", body.Encoding, false)
	s.field("body", cmp.Or(body.Text, "(empty)"), true)
	if body.Part != "" {
		s.field("", "("+body.Part+"; --max-body gives more text, and `warrener export` every byte)", true)
	}
}

// originFacts says where, why, when and how often a message failed, as far as that is recorded.
func originFacts(o *protocol.Origin) (label, text string) {
	label, reason, times := "failed in", display.Words(o.Reason), ""
	switch {
	case !o.Failed():
		label, reason = "moved from", ""
	case o.Queue == "":
		label = "failed"
	}
	if reason == "failed" { // The label says that.
		reason = ""
	}
	if o.Deaths > 1 {
		times = display.Number(o.Deaths) + " times"
	}
	facts := []string{o.Queue, reason, display.Ago(o.Time), times}
	return label, strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ")
}

func (s *session) showSummary(c call, result *protocol.SummaryResult) {
	whole := display.Messages(result.Matched)
	if c.selection().Narrows() || !result.Complete {
		whole = display.AtLeast(result.Matched, result.Counts) + display.Number(result.Matched) + " of " + display.Messages(result.Total)
	}
	s.say("%s: %s", c.place(), whole)
	groups, other := result.Groups, result.Other
	request, _ := c.request.(protocol.SummaryRequest)
	if request.MaxGroups == 0 && len(groups) > groupsShown {
		for _, group := range groups[groupsShown:] {
			other += group.Count
		}
		groups = groups[:groupsShown]
	}
	replayable := false
	for _, group := range groups {
		s.showBar(group.Count, result, "")
		for i, value := range group.Key[:min(len(group.Key), len(result.GroupBy))] {
			s.field(keyLabel(result.GroupBy[i]), cmp.Or(*cmp.Or(value, new("")), "(none)"), false)
		}
		s.field("route", display.Route(group), false)
		s.field("when", display.Span(group), false)
		s.field("note", display.Obstacle(group), true)
		if c.file != "" {
			s.say("  %s", commandLine(protocol.MessagesList.Verb, "", "file", c.file, "where", group.Where))
			continue
		}
		next := protocol.MessagesList.Verb
		if display.CanRequeue(group) {
			next, replayable = protocol.MessagesRequeue.Verb, result.Stream
		}
		s.say("  %s", s.nextCommand(next, c.target, "vhost", protocol.VhostOf(c.request), "protocol", c.run().Protocol, "where", group.Where))
	}
	if other > 0 {
		s.showBar(other, result, " in smaller groups; --max-groups shows more")
	}
	if replayable {
		s.say("")
		s.say("%s", display.ReplayNote)
	}
}

func (s *session) showBar(count int, result *protocol.SummaryResult, remark string) {
	share := float64(count) / float64(max(result.Matched, count, 1))
	filled := max(1, int(share*barWidth+0.5))
	s.say("")
	s.say("%s%s  %s%s (%.0f%%)%s", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled),
		display.AtLeast(count, result.Counts), display.Number(count), 100*share, remark)
}

// keyLabel shortens the expressions of the default key.
func keyLabel(expression string) string {
	if expression == "pattern(origin.error)" {
		return "error"
	}
	return strings.TrimPrefix(expression, "origin.")
}
