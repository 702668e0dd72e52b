package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

var errDeclined = protocol.Errorf(codeUnconfirmed, "not confirmed; nothing was changed")

type yesFlag struct {
	Yes bool `short:"y" help:"Do not ask before acting."`
}

// canAsk reports whether a person is there to answer, and wants to be asked.
func (s *session) canAsk() bool { return !s.unattended && isTerminal(s.Stdin) && isTerminal(s.Stderr) }

// requireTerminal refuses to go on where nobody can be asked.
func (s *session) requireTerminal(action string) error {
	if s.canAsk() {
		return nil
	}
	return protocol.Errorf(codeUnconfirmed, "%s needs a confirmation, and there is no terminal to ask on", action).
		WithHint("add --yes to go ahead")
}

// confirmChange asks before a change. It names the broker and the vhost, so that nobody takes production for staging.
func (s *session) confirmChange(c call, action string, more ...string) error {
	connected, err := s.connect()
	if err != nil {
		return err
	}
	// The path of a call to the management API names its own vhost.
	where := "on " + connected.Broker()
	if c.spec.Takes("vhost") {
		where = fmt.Sprintf("in vhost %s %s", cmp.Or(protocol.VhostOf(c.request), connected.Vhost()), where)
	}
	return s.confirm(strings.Join(append([]string{action, where}, more...), " ") + "?")
}

// confirm asks on the terminal. Anything but a yes is a no.
func (s *session) confirm(question string) error {
	fmt.Fprintf(s.Stderr, "%s [y/N] ", display.OneLine(question))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.Stdin).ReadString('\n') // the end of input is a no
		answer <- line
	}()
	select {
	case line := <-answer:
		if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
			return nil
		}
		return errDeclined
	case <-s.ctx.Done():
		s.note("")
		return protocol.Errorf(protocol.CodeCancelled, "cancelled; nothing was changed")
	}
}

// sendOfferingForce is send, but if a look is refused as not free it tells the cost and asks.
// After a yes the call is forced, for whatever the caller does with it next too.
func (s *session) sendOfferingForce(c *call, options ...client.Option) (client.Reply, error) {
	reply, err := s.send(*c, options...)
	refusal, refused := errors.AsType[*protocol.Error](err)
	if !refused || !refusal.Forceable || !s.canAsk() || c.run().Force || c.spec.Changes && !c.run().DryRun {
		return reply, err
	}
	s.label("warning", refusal.Message)
	answer := s.confirmChange(*c, "Accept that cost and read "+c.target)
	if errors.Is(answer, errDeclined) {
		return reply, err
	}
	if answer != nil {
		return client.Reply{}, answer
	}
	*c = c.with(func(run *protocol.Run) { run.Force = true })
	return s.send(*c, options...)
}
