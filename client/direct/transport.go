package direct

import (
	"context"
	"sync/atomic"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

// transport hands commands to the service in this process.
type transport struct{ service *agent.Direct }

func (t *transport) Close() { t.service.Close() }

func (t *transport) Send(ctx context.Context, command *client.Command) (client.Reply, error) {
	if ctx.Err() != nil {
		return client.Reply{}, cancelled(ctx)
	}
	// To the service, the end of its context means that the caller has gone, which stops a look but not a job.
	present, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer leave()
	replies := newSink(present)
	go t.service.Do(present, service.Request{
		Method: command.Method.Name, Target: command.Target, Body: command.Body, Codec: command.Codec, MessageID: command.MessageID,
	}, replies)

	isJob, stop := command.Method.IsJob(command.Request), ctx.Done()
	job, cancelling := "", false
	for {
		if cancelling && job != "" {
			// The job may need its pages taken in order to end, so this loop must go on meanwhile.
			go t.cancelJob(present, job)
			cancelling = false
		}
		select {
		case <-replies.progressed:
			counts := *replies.latest.Load()
			job = counts.Job
			if command.OnProgress != nil {
				command.OnProgress(counts)
			}
		case page := <-replies.pages:
			if err := command.TakePage(page); err != nil {
				return client.Reply{}, err
			}
		case outcome := <-replies.outcome:
			// A look that was stopped still gives its counts, since it may have rotated messages.
			if outcome.Err != nil && present.Err() != nil {
				outcome.Err = cancelled(ctx)
			}
			return encode(outcome, command.Codec)
		case <-stop:
			stop = nil
			switch {
			case !isJob:
				leave()
			case command.CancelJob:
				cancelling = true
			default:
				return client.Reply{}, cancelled(ctx)
			}
		}
	}
}

// cancelJob ignores the outcome: in this process it fails only for a job that has ended or is being stopped anyway.
func (t *transport) cancelJob(ctx context.Context, job string) {
	t.service.Do(ctx, service.Request{Method: protocol.JobsCancel.Name, Target: job, Codec: protocol.JSON}, newSink(ctx))
}

func cancelled(ctx context.Context) *protocol.Error {
	return protocol.Errorf(protocol.CodeCancelled, "stopped waiting: %v", context.Cause(ctx))
}

// encode gives the very reply that an agent would send, so that nothing after it can tell the two apart.
func encode(outcome service.Outcome, codec protocol.Codec) (client.Reply, error) {
	body, err := outcome.Encode(codec)
	if err != nil {
		return client.Reply{}, protocol.AsError(err)
	}
	return client.Reply{Status: outcome.Status(), Body: body, Codec: codec}, nil
}

// sink passes the service's replies to the caller's goroutine, on which a command's callbacks must run.
type sink struct {
	caller     context.Context // ends when nobody reads these channels any more
	latest     atomic.Pointer[protocol.Counts]
	progressed chan struct{}
	pages      chan protocol.Page
	outcome    chan service.Outcome
}

func newSink(caller context.Context) *sink {
	return &sink{
		caller: caller, progressed: make(chan struct{}, 1),
		pages: make(chan protocol.Page), outcome: make(chan service.Outcome, 1),
	}
}

// Progress never blocks. Counts that come faster than they are taken replace each other.
func (s *sink) Progress(counts protocol.Counts) {
	s.latest.Store(&counts)
	select {
	case s.progressed <- struct{}{}:
	default:
	}
}

// Page waits while the caller is busy with the page before.
func (s *sink) Page(ctx context.Context, page protocol.Page) error {
	select {
	case s.pages <- page:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.caller.Done():
		return cancelled(s.caller)
	}
}

func (s *sink) Reply(outcome service.Outcome) { s.outcome <- outcome }
