package rules

import (
	"time"

	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

const (
	// spareSends is how often beyond its retries a rule sends what may or may not be one message, before it stops.
	spareSends = 20
	// skipIntervals is for how many of its intervals a rule leaves a skipped message alone.
	skipIntervals = 60
)

// step is what a rule will next do to a message and when, or else why it does nothing.
type step struct {
	action string
	due    time.Time
	skip   string
	// passing says that the reason to skip may go away by itself.
	passing bool
}

func nextStep(m known, vhost string) step {
	rule, n := m.rule, m.note
	if n == nil {
		return step{skip: protocol.SkippedTooMany, passing: true}
	}
	tooOften := n.Sends >= len(rule.Retry)+spareSends
	if n.Requeues < len(rule.Retry) && !tooOften {
		if m.obstacle != "" {
			return step{skip: m.obstacle, passing: m.obstacle == protocol.SkippedOriginMissing || m.obstacle == protocol.SkippedAmbiguousOrigin}
		}
		return step{action: protocol.ActionRequeue, due: n.Failed.Add(time.Duration(rule.Retry[n.Requeues]))}
	}
	due := n.Arrived.Add(time.Duration(rule.After))
	switch {
	// That a message may have had its retries is reason enough to stop them, but not to delete it.
	case rule.Delete && len(rule.Retry) > 0 && (n.Guessed || n.Requeues < len(rule.Retry)):
		return step{skip: protocol.SkippedUncounted}
	case rule.Delete:
		return step{action: protocol.ActionDelete, due: due}
	case rule.MoveTo == "":
		return step{skip: protocol.SkippedRetriesUsed}
	case n.BackFrom == placeOf(vhost, rule.MoveTo), n.BackFrom != 0 && tooOften, m.moves >= spareSends:
		return step{skip: protocol.SkippedCameBack}
	}
	return step{action: protocol.ActionMove, due: due}
}

// agenda is what one rule makes of one reading.
type agenda struct {
	matched int
	due     map[string][]known // by action, in the order of the queue
	// later has the messages that are not due, and the reasons for those that never will be.
	later standing
}

// agendaOf sorts a rule's messages. With insist, what earlier jobs did is no reason to leave one out.
func agendaOf(rule *config.Rule, messages []known, vhost string, deleted deletes, insist bool, now time.Time) *agenda {
	a := &agenda{due: map[string][]known{}, later: standing{Skipped: map[string]int{}, Deletes: deleted}}
	rest := skipIntervals * rule.Interval()
	for _, m := range messages {
		if m.rule != rule {
			continue
		}
		a.matched++
		next := nextStep(m, vhost)
		if next.action == protocol.ActionDelete && !insist {
			next.due = notBefore(next.due, deleted.next(rule))
		}
		switch {
		case next.skip != "":
			a.later.Skipped[next.skip]++
			if next.passing {
				a.later.Recheck = earliest(a.later.Recheck, now.Add(rest))
			}
		case next.due.After(now):
			a.later.wait(next.action, next.due, 1)
		case m.note.Skip != "" && !insist && now.Sub(m.note.SentAt) < rest:
			a.later.Skipped[m.note.Skip]++
			a.later.Recheck = earliest(a.later.Recheck, m.note.SentAt.Add(rest))
		default:
			a.due[next.action] = append(a.due[next.action], m)
		}
	}
	return a
}

func (s *standing) wait(action string, due time.Time, messages int) {
	s.Waiting += messages
	switch {
	case messages == 0:
	case action == protocol.ActionRequeue:
		s.RetryDue = earliest(s.RetryDue, due)
	default:
		s.FinalDue = earliest(s.FinalDue, due)
	}
}

// next is when the rule has work in a queue, or zero if it has none until the queue changes.
func (r restraints) next(s standing, queue place) time.Time {
	if r.pause.holds() {
		return time.Time{}
	}
	retry := s.RetryDue
	if r.brake.On {
		retry = notBefore(retry, r.brake.Next)
		if !r.brake.Trial.IsZero() && r.brake.TrialQueue == queue {
			retry = r.brake.Next
		}
	}
	return earliest(notBefore(earliest(retry, s.FinalDue), s.NotBefore, r.nextSend), s.Recheck)
}
