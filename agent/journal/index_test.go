package journal

import (
	"fmt"
	"testing"
	"time"

	"github.com/warrener/warrener/protocol"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func keyed(kind kind, id string, state protocol.JobState, at time.Time) *entry {
	return &entry{Kind: kind, ID: id, At: protocol.Time{Time: at}, Instance: "owner", Job: new(job(id, state, at)), Identity: Identity{Key: Sum("key")}}
}

func TestKeyIsHeldForSevenDaysOrWhileItsJobRuns(t *testing.T) {
	x, late := newIndex(), epoch.Add(Retention+time.Second)
	taken := func(at time.Time) bool {
		return x.apply(keyed(kindStart, "second", protocol.JobRunning, at), 0).earlier != nil
	}
	x.apply(keyed(kindStart, "first", protocol.JobRunning, epoch), 0)
	if x.prune(late); !taken(late) {
		t.Error("a running job lost its key")
	}
	x.apply(keyed(kindEnd, "first", protocol.JobDone, epoch), 1)
	if !taken(epoch.Add(Retention)) || taken(late) {
		t.Error("the key was not held for exactly the retention")
	}
	if x.prune(late); len(x.order) != 1 || x.byID["first"] != nil || x.holder(Sum("key"), late).id != "second" {
		t.Errorf("pruning left %v", x.byID)
	}
}

func TestOwnersEndCorrectsAGuessWithoutCountingAgain(t *testing.T) {
	x := newIndex()
	x.apply(keyed(kindStart, "job", protocol.JobRunning, epoch), 0)
	guess := keyed(kindEnd, "job", protocol.JobInterrupted, epoch)
	guess.Instance = "other"

	for i, e := range []*entry{guess, keyed(kindEnd, "job", protocol.JobDone, epoch), guess, keyed(kindStart, "job", protocol.JobRunning, epoch)} {
		if counted := x.apply(e, int64(i)).counted; counted != (i == 0) {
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

	short, sum := Abridge(Abridge(long)).Result.Destinations, 0

	for _, count := range short {
		sum += count
	}
	if len(short) != maxDestinations || sum != 999*1000/2 || short["999"] != 999 || len(long.Result.Destinations) != 1000 {
		t.Errorf("%d destinations add up to %d", len(short), sum)
	}
}
