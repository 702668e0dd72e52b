package cli

import (
	"bufio"
	"fmt"
	"reflect"
	"strings"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// requireTerminal refuses to go on where nobody can be asked.
func (s *session) requireTerminal(action string) error {
	if isTerminal(s.Stdin) && isTerminal(s.Stderr) {
		return nil
	}
	return protocol.Errorf(codeUnconfirmed, "%s needs a confirmation, and there is no terminal to ask on", action).
		WithHint("add --yes to go ahead")
}

// previewAndConfirm shows what a dry run of the call finds, and asks.
func (s *session) previewAndConfirm(c call) error {
	if err := s.requireTerminal(c.spec.Verb); err != nil {
		return err
	}
	dry := reflect.New(c.spec.Request).Elem()
	dry.Set(reflect.ValueOf(c.request))
	if run := dry.FieldByName("Run"); run.IsValid() {
		run.Set(reflect.ValueOf(protocol.Run{DryRun: true, Force: run.Interface().(protocol.Run).Force}))
		counts, err := s.count(c.spec, c.target, dry.Interface())
		if err != nil {
			return err
		}
		showCounts(s.note, c, counts)
		s.noteFilterErrors(counts)
		if !counts.Complete && !c.selection().Narrows() {
			s.note("The preview did not read the whole queue. This acts on all %s.", display.Messages(counts.Total))
		}
	}
	if c.spec == protocol.MessagesDelete.Spec {
		return s.confirm("Delete them for good?")
	}
	return s.confirm("Go ahead?")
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
		return protocol.Errorf(codeUnconfirmed, "not confirmed; nothing was changed")
	case <-s.ctx.Done():
		s.note("")
		return protocol.Errorf(protocol.CodeCancelled, "cancelled; nothing was changed")
	}
}
