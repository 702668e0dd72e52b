package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/warrener/warrener/ops/canary"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/scan"
	"github.com/warrener/warrener/protocol"
)

// runWithCanary sends a few messages, waits with nothing held, looks whether
// any has failed, and only then sends the rest. Each is a walk of its own.
func (t *transfer) runWithCanary(ctx context.Context) (protocol.Counts, error) {
	source := t.source
	if t.target.elsewhere() {
		source = nil
	}
	watch := canary.NewWatch(t.to, source, t.call.ID, time.Duration(t.canary.Wait), t.lookFor)
	var sent, kept []protocol.Checksum
	trial := t.task
	// Its own mark, so that the last walk does not take what this one rotates for its copies.
	trial.Mark, trial.Rotation = rand.Text(), scan.RotateWhenSpent
	trial.Selection.Limit = min(t.canary.Count, cmp.Or(trial.Selection.Limit, t.canary.Count))
	trial.Act = func(ctx context.Context, taken *message.Message) (scan.Step, error) {
		if taken.Job() == t.call.ID {
			return scan.Step{}, canary.Bounced(t.source.Name)
		}
		step, err := t.task.Act(ctx, taken)
		if err == nil && step.Copy != nil {
			err = t.to.Blame(watch.Expect(ctx, taken, step.Copy, step.Queues))
		}
		return step, err
	}
	trial.Acted = func(taken *message.Message) { sent = append(sent, taken.Checksum()) }
	first, err := t.walk(ctx, trial)
	if err != nil || first.Published == 0 {
		return first, err
	}
	if !t.removes {
		kept = sent
	}
	waiting := first
	waiting.Complete = false
	waiting.Waiting, waiting.WaitingUntil = protocol.WaitingCanary, protocol.At(time.Now().Add(time.Duration(t.canary.Wait)))
	err = watch.Await(ctx, first, kept, func() {
		if t.call.Progress != nil {
			t.call.Progress(waiting)
		}
	})
	if err != nil {
		return stoppedBy(first, t.to.Blame(err))
	}
	left := first.Total - first.Removed - first.Saved
	rest := t.task
	var more bool
	rest.Selection, more = rest.Selection.After(sent, !t.removes)
	if first.Published < t.canary.Count || left == 0 || !more {
		return first, nil // The trial covered the whole selection.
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

// lookFor reads a queue in which a trial copy may have landed.
func (t *transfer) lookFor(ctx context.Context, queue string, matches func(*message.Message) bool) (protocol.Counts, error) {
	selection := scan.Selection{Limit: 1, Where: func(m *message.Message) (bool, error) { return matches(m), nil }}
	keep := func(context.Context, *message.Message) (scan.Step, error) { return scan.Step{}, nil }
	if queue == t.source.Name && !t.target.elsewhere() {
		// This may rotate, as the job may. It does so in order, so that the last walk finds the job's messages ahead of new ones.
		return t.walk(ctx, scan.Task{
			Source: t.task.Source, Selection: selection, Act: keep, Mark: rand.Text(), Rotation: scan.RotateInOrder, Force: t.task.Force, Changes: true,
		})
	}
	// The user did not ask to touch this queue, so it gets an ordinary look, which is refused unless it is free.
	call := Call{Vhost: t.to.Vhost, Target: queue, ID: rand.Text(), Rights: t.call.Rights}
	return t.target.messages.read(ctx, call, protocol.Selection{}, protocol.Run{}, reading, func(ctx context.Context, op *operation) (protocol.Counts, error) {
		op.task.Selection, op.task.Act = selection, keep
		return op.walk(ctx, op.task)
	})
}

// withTrial adds what the trial sent. What it kept is scanned again, and so is not added.
func withTrial(counts, trial protocol.Counts) protocol.Counts {
	counts.Total = trial.Total
	counts.Scanned += trial.Removed
	counts.Removed += trial.Removed
	counts.Saved, counts.SavedTo = counts.Saved+trial.Saved, cmp.Or(counts.SavedTo, trial.SavedTo)
	counts.Matched += trial.Published
	counts.Published += trial.Published
	for queue, count := range trial.Destinations {
		counts.Destinations[queue] += count
	}
	return counts
}
