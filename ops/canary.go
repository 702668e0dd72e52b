package ops

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// runWithCanary sends a few messages, waits with nothing held, looks whether
// any came back, and only then sends the rest. Each is a walk of its own.
func (t *transfer) runWithCanary(ctx context.Context) (protocol.Counts, error) {
	var sent []protocol.Checksum
	trial := t.task
	// Its own mark, so that the last walk does not take what this one rotates for its copies.
	trial.Mark, trial.Rotation = rand.Text(), scan.RotateWhenSpent
	trial.Selection.Limit = min(t.canary.Count, cmp.Or(trial.Selection.Limit, t.canary.Count))
	trial.Act = func(ctx context.Context, taken *message.Message) (scan.Step, error) {
		if taken.Job() == t.call.ID {
			return scan.Step{}, errBounced(t.source.Name)
		}
		return t.task.Act(ctx, taken)
	}
	trial.Acted = func(taken *message.Message) { sent = append(sent, taken.Checksum()) }
	first, err := t.walk(ctx, trial)
	if err != nil || first.Published == 0 {
		return first, err
	}
	if err := t.await(ctx, time.Duration(t.canary.Wait), first); err != nil {
		return stoppedBy(first, err)
	}
	left := first.Total - first.Removed
	if err := t.checkBounce(ctx, left); err != nil {
		return stoppedBy(first, err)
	}
	rest := t.task
	var more bool
	rest.Selection, more = rest.Selection.After(sent, !t.removes)
	if first.Published < t.canary.Count || left == 0 || !more {
		return first, nil // the trial covered the whole selection
	}
	rest.Depth = left
	if t.call.Progress != nil {
		rest.Progress = func(counts protocol.Counts) { t.call.Progress(withTrial(counts, first)) }
	}
	counts, err := t.walk(ctx, rest)
	if !counts.Begun() {
		return stoppedBy(first, err)
	}
	return withTrial(counts, first), err
}

// await waits, and meanwhile shows the caller that the job is alive.
func (t *transfer) await(ctx context.Context, wait time.Duration, counts protocol.Counts) error {
	counts.Complete = false
	for over := time.After(wait); ; {
		if t.call.Progress != nil {
			t.call.Progress(counts)
		}
		select {
		case <-over:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

func errBounced(source string) error {
	return protocol.Errorf(protocol.CodeBounced, "a canary message came back to %q", source).
		WithHint("the cause of the failures is still there; the other messages were not sent")
}

// checkBounce fails if a copy is back in the source, which held left messages after the trial.
// Other dead letters may arrive too, so a grown count only calls for a look.
func (t *transfer) checkBounce(ctx context.Context, left int) error {
	conn, err := t.Conn(ctx)
	if err != nil {
		return err
	}
	state, err := conn.Count(t.source.Name)
	mayShrink := state.Consumers > 0 || t.source.MessageTTL != nil || t.source.MaxLength != nil ||
		t.source.MaxLengthBytes != nil || t.source.Type == mgmt.Stream
	if err != nil || state.Messages == left && !mayShrink {
		return err
	}
	// In order, so that the last walk finds the job's messages ahead of the new ones.
	look := scan.Task{
		Source: t.task.Source, Mark: rand.Text(), Rotation: scan.RotateInOrder, Force: t.task.Force, Changes: true,
		Selection: scan.Selection{Limit: 1, Where: func(m *message.Message) (bool, error) { return mentions(m, t.call.ID), nil }},
		Act:       func(context.Context, *message.Message) (scan.Step, error) { return scan.Step{}, nil },
	}
	counts, err := t.walk(ctx, look)
	switch {
	case counts.Matched > 0:
		return errBounced(t.source.Name)
	case err == nil && !counts.Complete && state.Messages > left:
		return protocol.Errorf(protocol.CodeBounced, "new messages reached %q, and not all could be checked for a canary (%s)",
			t.source.Name, counts.Stopped)
	}
	return err
}

// mentions finds a job's id also where a framework has wrapped the failed message in a header or a body.
func mentions(m *message.Message, job string) bool {
	for _, value := range m.Headers {
		if text, ok := value.(string); ok && strings.Contains(text, job) {
			return true
		}
	}
	return bytes.Contains(m.Body, []byte(job))
}

// withTrial adds what the trial sent. What it kept is scanned again, and so is not added.
func withTrial(counts, trial protocol.Counts) protocol.Counts {
	counts.Total = trial.Total
	counts.Scanned += trial.Removed
	counts.Removed += trial.Removed
	counts.Matched += trial.Published
	counts.Published += trial.Published
	for queue, count := range trial.Destinations {
		counts.Destinations[queue] += count
	}
	return counts
}
