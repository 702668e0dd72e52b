package service

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/ship"
	"github.com/warrener/warrener/protocol"
)

// newService has no broker, so a test must replace the handlers that it calls.
func newService(t *testing.T) *Service {
	guard, err := access.New(access.Settings{}, nil, func() string { return "self" }, "/", protocol.DefaultNames, nil)
	if err != nil {
		t.Fatal(err)
	}
	index, stages, log := jobs.NewIndex(), shutdown.New(), slog.New(slog.DiscardHandler)
	t.Cleanup(stages.End)
	transports, err := ship.New(ship.Settings{}, nil, nil, nil, protocol.DefaultNames, "test", log)
	if err != nil {
		t.Fatal(err)
	}
	return New(Config{Vhost: "/", Guard: guard, Ship: transports, Stages: stages, Log: log, Jobs: jobs.New(jobs.Config{
		History: jobs.History{Index: index, Store: jobs.NewMemory(index)}, Stages: stages, Announce: func(protocol.Job) {}, Log: log,
	})})
}

type lastReply struct{ Outcome }

func (*lastReply) Progress(protocol.Counts)                  {}
func (*lastReply) Page(context.Context, protocol.Page) error { return nil }
func (r *lastReply) Reply(outcome Outcome)                   { r.Outcome = outcome }

func call(s *Service, method, target, body string) Outcome {
	var reply lastReply
	s.Do(context.Background(), Request{Method: method, Target: target, Caller: "self", Body: []byte(body), Codec: protocol.JSON}, &reply)
	return reply.Outcome
}

func (s *Service) onDelete(do func(ops.Call) (protocol.Counts, error)) {
	s.handlers[protocol.MessagesDelete.Spec] = bind(protocol.MessagesDelete,
		func(_ context.Context, call ops.Call, _ protocol.DeleteRequest) (protocol.Counts, error) {
			return do(call)
		})
}

func TestEveryMethodHasAHandler(t *testing.T) {
	s := newService(t)
	for _, spec := range protocol.Methods() {
		if s.handlers[spec].run == nil {
			t.Errorf("%s has no handler in bindHandlers", spec.Name)
		}
	}
}

func TestPanicIsOnlyAnInternalErrorAndAFailedJob(t *testing.T) {
	s := newService(t)
	s.onDelete(func(ops.Call) (protocol.Counts, error) { panic("broken") })

	outcome := call(s, "messages.delete", "queue", `{"all":true}`)

	listed := call(s, "jobs.list", "", "").Result.(*protocol.JobsResult).Jobs
	if outcome.Err.Code != protocol.CodeInternal || len(listed) != 1 || listed[0].State != protocol.JobFailed || s.Running() != 0 {
		t.Errorf("got %+v and %+v", outcome, listed)
	}
}

func TestPlainSummaryIsAuditedOnlyIfItRotatedOrSavedMessages(t *testing.T) {
	for want, counts := range map[string]protocol.Counts{"": {Kept: 1}, "rotated=2": {Rotated: 2}, "saved=1 saved_to=q": {Saved: 1, SavedTo: "q"}} {
		var log strings.Builder
		s := newService(t)
		s.config.Log, counts.Skipped = slog.New(slog.NewTextHandler(&log, nil)), map[string]int{}
		s.handlers[protocol.MessagesSummary.Spec] = bind(protocol.MessagesSummary, func(context.Context, ops.Call, protocol.SummaryRequest) (protocol.SummaryResult, error) {
			return protocol.SummaryResult{Counts: counts}, nil
		})

		call(s, "messages.summary", "queue", "")

		if !strings.Contains(log.String(), want) || (log.Len() == 0) != (want == "") {
			t.Errorf("got %q, want %q", log.String(), want)
		}
	}
}

func TestLargeCommandsShareALimitThatSmallOnesDoNotCount(t *testing.T) {
	s := newService(t)
	admit := func(bytes int) *Command {
		return s.Admit(Request{Method: "PUT", Body: make([]byte, bytes), Codec: protocol.JSON})
	}
	var large []*Command
	for range 5 {
		large = append(large, admit(7<<20))
	}
	small := admit(freeBytes)
	large[0].Leave()

	for i, c := range append(large, small, admit(7<<20)) {
		if errors.Is(c.given.Refusal, protocol.CodeOverloaded) != (i == 4) {
			t.Errorf("command %d: got %v", i, c.given.Refusal)
		}
	}
}
