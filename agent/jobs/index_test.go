package jobs

import (
	"fmt"
	"testing"
	"time"

	"github.com/warrener/warrener/protocol"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func job(id string, state protocol.JobState, started time.Time) protocol.Job {
	return protocol.Job{Job: id, State: state, Instance: "owner", Started: protocol.Time{Time: started}, Result: new(protocol.NewCounts())}
}

func keyed(kind Kind, id string, state protocol.JobState, at time.Time) *Entry {
	return &Entry{Kind: kind, ID: id, At: protocol.Time{Time: at}, Instance: "owner", Job: new(job(id, state, at)), Identity: Identity{Key: Sum("key")}}
}

func TestKeyIsHeldForSevenDaysOrWhileItsJobRuns(t *testing.T) {
	x, late := NewIndex(), epoch.Add(Retention+time.Second)
	taken := func(at time.Time) bool {
		return x.Apply(keyed(KindStart, "second", protocol.JobRunning, at), 0).Earlier != nil
	}
	x.Apply(keyed(KindStart, "first", protocol.JobRunning, epoch), 0)
	x.prune(late)
	if !taken(late) {
		t.Error("a running job lost its key")
	}
	x.Apply(keyed(KindEnd, "first", protocol.JobDone, epoch), 1)
	if !taken(epoch.Add(Retention)) || taken(late) {
		t.Error("the key was not held for exactly the retention")
	}
	x.prune(late)
	if len(x.order) != 1 || x.byID["first"] != nil || x.holder(late, Sum("key")).id != "second" {
		t.Errorf("pruning left %v", x.byID)
	}
}

func TestOwnersEndCorrectsAGuessWithoutCountingAgain(t *testing.T) {
	x := NewIndex()
	x.Apply(keyed(KindStart, "job", protocol.JobRunning, epoch), 0)
	guess := keyed(KindEnd, "job", protocol.JobInterrupted, epoch)
	guess.Instance = "other"

	for i, e := range []*Entry{guess, keyed(KindEnd, "job", protocol.JobDone, epoch), guess, keyed(KindStart, "job", protocol.JobRunning, epoch)} {
		if counted := x.Apply(e, int64(i)).Counted; counted != (i == 0) {
			t.Errorf("entry %d counted: %v", i, counted)
		}
	}
	if state := x.byID["job"].job.State; state != protocol.JobDone {
		t.Errorf("got %s", state)
	}
}

func TestAbridgedDestinationsStillAddUp(t *testing.T) {
	long := job("job", protocol.JobDone, epoch)
	for i := range 1000 {
		long.Result.Destinations[fmt.Sprint(i)] = i
	}

	short, sum := abridge(abridge(long)).Result.Destinations, 0

	for _, count := range short {
		sum += count
	}
	if len(short) != maxDestinations || sum != 999*1000/2 || short["999"] != 999 || len(long.Result.Destinations) != 1000 {
		t.Errorf("%d destinations add up to %d", len(short), sum)
	}
}
