// Package shutdown orders the end of a process's work, so that what stops first can still report how it ended.
package shutdown

import (
	"context"
	"time"

	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

const (
	// Grace is how long a command that is no job gets to finish.
	Grace = 2 * time.Second
	// limit is how long replies and records get that the broker does not take.
	limit = 15 * time.Second
)

var errStopping = protocol.Errorf(protocol.CodeInterrupted, "Warrener was told to stop").
	WithHint("what was done stays done; send a new command for the rest")

// Stages are contexts that end one after another, each with the error interrupted.
type Stages struct {
	// Jobs ends as soon as Begin is called.
	Jobs context.Context
	// Commands, under which all other commands run, ends Grace later.
	Commands context.Context
	// Outbound, under which replies and records are sent, ends last.
	Outbound context.Context

	endJobs, endCommands, endOutbound context.CancelCauseFunc
}

// New returns stages of which none has ended.
func New() *Stages {
	s := &Stages{}
	s.Outbound, s.endOutbound = context.WithCancelCause(context.Background())
	s.Commands, s.endCommands = context.WithCancelCause(s.Outbound)
	s.Jobs, s.endJobs = context.WithCancelCause(s.Commands)
	context.AfterFunc(s.Jobs, func() {
		_ = pause.For(s.Outbound, Grace)
		s.endCommands(errStopping)
		_ = pause.For(s.Outbound, limit-Grace)
		s.End()
	})
	return s
}

// Begin starts the shutdown.
func (s *Stages) Begin() { s.endJobs(errStopping) }

// End ends every stage at once.
func (s *Stages) End() { s.endOutbound(errStopping) }
