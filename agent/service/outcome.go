package service

import (
	"cmp"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/protocol"
)

// maxErrorText keeps an error that quotes a caller's text a small reply.
const maxErrorText = 4096

// Outcome is how a command ended.
type Outcome struct {
	// Result is nil if the command failed before work had begun.
	Result any
	// Counts are those within Result, once work has begun.
	Counts *protocol.Counts
	Err    *protocol.Error

	status int // of a success; zero means 200
}

// Failed is the outcome of a command that did nothing.
func Failed(err error) Outcome { return Outcome{Err: protocol.AsError(err)} }

// outcomeOf takes a pointer to a result, so that the outcome's counts are those that get encoded.
func outcomeOf(result any, err error) Outcome {
	var o Outcome
	if counted, ok := result.(interface{ Tally() *protocol.Counts }); ok && counted.Tally().Begun() {
		o.Counts = counted.Tally()
	}
	if err == nil || o.Counts != nil {
		o.Result = result
	}
	if err != nil {
		o.Err = protocol.AsError(err)
	}
	return o
}

// Status is the outcome as an HTTP status.
func (o Outcome) Status() int {
	if o.Err != nil {
		return o.Err.Code.Status()
	}
	return cmp.Or(o.status, protocol.StatusOK)
}

// Encode gives the body of the final reply.
func (o Outcome) Encode(codec protocol.Codec) ([]byte, error) {
	if o.Err != nil {
		failure := protocol.Failure[any]{Error: jobs.ClipError(o.Err, maxErrorText)}
		if o.Result != nil {
			failure.Result = &o.Result
		}
		return codec.Marshal(failure)
	}
	if raw, ok := o.Result.(protocol.Raw); ok {
		return raw, nil
	}
	return codec.Marshal(o.Result)
}
