package cli

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

// call is a command as the user gave it.
type call struct {
	spec    *protocol.Spec
	target  string
	request any
	// file, if set, is asked in place of a queue.
	file string
	// planned is how many messages the request's plan covers, where a dry run has just told.
	planned int
}

func (c call) selection() protocol.Selection {
	selection, _ := protocol.SelectionOf(c.request)
	return selection
}

func (c call) run() protocol.Run {
	run, _ := protocol.RunOf(c.request)
	return run
}

// with returns the call with its Run changed.
func (c call) with(change func(*protocol.Run)) call {
	c.request = protocol.WithRun(c.request, change)
	return c
}

// place names the call's queue, with its vhost if one was given.
func (c call) place() string {
	switch {
	case c.file == stdio:
		return "standard input"
	case c.file != "":
		return c.file
	case c.spec != nil && c.spec.Target == protocol.TargetJob:
		return "the trash of job " + c.target
	}
	if vhost := protocol.VhostOf(c.request); vhost != "" {
		return fmt.Sprintf("%s (vhost %s)", c.target, vhost)
	}
	return c.target
}

// send runs a call with a progress bar. Ctrl-C cancels its job.
func (s *session) send(c call, options ...client.Option) (client.Reply, error) {
	connected, err := s.connect()
	if err != nil {
		return client.Reply{}, err
	}
	bar := s.newProgress(c.spec, c.request)
	bar.wanted = cmp.Or(c.planned, bar.wanted)
	defer bar.clear()
	return connected.Send(s.ctx, c.spec, c.target, c.request, append(options, client.CancelJob(), client.OnProgress(bar.report))...)
}

// count is send for the verbs that read only the counts of a reply.
func (s *session) count(spec *protocol.Spec, target string, request any, options ...client.Option) (protocol.Counts, error) {
	return countsOf(s.send(call{spec: spec, target: target, request: request}, options...))
}

func countsOf(reply client.Reply, err error) (protocol.Counts, error) {
	var counts protocol.Counts
	unread := reply.Decode(&counts)
	return counts, cmp.Or(err, unread)
}

// runCall sends the command and prints its reply.
func (s *session) runCall(c call, options []client.Option) error {
	reply, err := s.sendOfferingForce(&c, options...)
	return s.report(c, reply, err)
}

// report prints a reply, and returns the error that decides the exit code.
func (s *session) report(c call, reply client.Reply, err error) error {
	if reply.Status == 0 {
		return err
	}
	result := reflect.New(c.spec.Result).Interface()
	if reply.Status == protocol.StatusAccepted {
		result = &protocol.Accepted{}
	}
	if unread := reply.Decode(result); unread != nil {
		return cmp.Or(err, unread)
	}
	var counts protocol.Counts
	if tallied, ok := result.(interface{ Tally() *protocol.Counts }); ok {
		counts = *tallied.Tally()
	}
	switch {
	case s.JSON:
		s.printJSON(reply.Body)
	case err == nil:
		s.show(c, result)
	case counts.Begun() && c.spec.Changes:
		showCounts(s.say, c, counts)
	}
	s.showNotices(counts)
	s.offerUndo(c, counts)
	if err != nil || !counts.Begun() {
		return cmp.Or(err, ruleRunFailure(result))
	}
	return shortfall(c, counts)
}
