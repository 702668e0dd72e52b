package rules

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A rule judges by its last sample first retries, with the later retries between them. Fewer
	// could be a handful of hopeless messages, which are for the rule to park, unless it has sent twice as many in all.
	sample = 100
	// trialSize is how many messages a rule tries again with.
	trialSize = 5
	// A trial gets trialIntervals of the rule's intervals to fail. The pause between trials doubles, up to maxRests times that.
	trialIntervals, maxRests = 5, 12
	// evidenceAge is how long a batch says anything about the consumers.
	evidenceAge = 24 * time.Hour
)

// brake is a rule's pause of its own retries, because nearly all of them fail.
type brake struct {
	On bool
	// Since is when On last changed. Earlier batches no longer count.
	Since  time.Time
	Reason string
	// Next is when the trial is judged, or else when one may start.
	Next time.Time
	// Trial is the time of the batch that is on trial, if one is.
	Trial        time.Time
	TrialQueue   place
	FailedTrials int
}

// review returns the brake as it should be after those batches, for a rule with that interval.
func (b brake) review(batches []batch, interval time.Duration, now time.Time) brake {
	rest := trialIntervals * interval
	if !b.On {
		if sent, back := recentReturns(batches, notBefore(now.Add(-evidenceAge), b.Since)); back > 0 && back*10 >= sent*9 {
			return brake{On: true, Since: now, Next: now.Add(rest), Reason: fmt.Sprintf("%d of the last %d messages that it retried came back", min(back, sent), sent)}
		}
		return b
	}
	if b.Trial.IsZero() || now.Before(b.Next) {
		return b
	}
	i := slices.IndexFunc(batches, func(trial batch) bool { return trial.At.Equal(b.Trial) })
	if i >= 0 && batches[i].Back*2 < batches[i].Sent {
		return brake{Since: now}
	}
	b.Trial, b.Next = time.Time{}, now.Add(rest*time.Duration(min(1<<min(b.FailedTrials, 8), maxRests)))
	b.FailedTrials++
	return b
}

// recentReturns adds up the latest batches, if they are enough to judge by. It leaves out
// the newest of which nothing has come back, since the consumers may not have got to them.
func recentReturns(batches []batch, since time.Time) (sent, back int) {
	first := 0
	for _, b := range slices.Backward(batches) {
		if b.At.Before(since) || first >= sample {
			break
		}
		if back+b.Back > 0 {
			sent, first, back = sent+b.Sent, first+b.First, back+b.Back
		}
	}
	if first < sample && sent < 2*sample {
		return 0, 0
	}
	return sent, back
}
