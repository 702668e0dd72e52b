package scan

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

var seeds = flag.Uint64("seeds", 150, "how many random scenarios each property of a walk is tried on")

// rareSeeds give cases that few scenarios have: a paced job among messages that it cannot see whole, and arrivals that overtake unnoticed.
var rareSeeds = []uint64{721, 1284, 1664, 18134}

// eachScenario runs check on random scenarios, in a time that passes only while everything waits.
func eachScenario(t *testing.T, check func(*testing.T, *scenario)) {
	t.Parallel()
	all := slices.Clone(rareSeeds)
	for seed := range *seeds {
		all = append(all, seed)
	}
	for _, seed := range all {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := randomScenario(seed)
				t.Logf("%d.%d %s; budget %v, mixed %v, %d arrivals, %d consumers, %d messages, one in %d of AMQP 1.0",
					s.major, s.minor, describe(s.source.Queue), s.scanner.budget.each, s.mixed, s.arrivals, s.source.otherConsumers, len(s.born), s.oneInAMQP10)
				check(t, s)
			})
		}) {
			return
		}
	}
}

func describe(q mgmt.Queue) string {
	text, _ := protocol.JSON.Marshal(struct {
		Type                     string
		Priorities               int
		DeliveryLimit, MaxLength *int64
		Rejects, TTL, Delays     bool
	}{q.Type, q.MaxPriority, q.DeliveryLimit, q.MaxLength, q.RejectsPublish, q.MessageTTL != nil, q.DelayedRetry != nil})
	return string(text)
}

// census counts the copies of each message in the queues whose names pass the test, and checks that none has changed.
func (s *scenario) census(t *testing.T, in func(queue string) bool) map[string]int {
	t.Helper()
	copies := map[string]int{}
	for _, q := range s.sortedQueues() {
		for _, kept := range q.all() {
			if !in(q.Name) {
				break
			}
			delivery := q.delivery(kept, 0)
			if s.names().IsSaved(q.Name) {
				broker.Unpack(&delivery)
			}
			isAMQP10 := takeEnvelope(delivery.Headers) != nil
			m := message.Received(delivery, q.Name)
			if isAMQP10 != s.born[m.MessageId].amqp10 || !isAMQP10 && m.Headers[tableHeader] == nil {
				t.Fatalf("message %s has lost parts in %s", m.MessageId, q.Name)
			}
			copies[m.MessageId]++
			if q == s.source && m.Checksum() != s.born[m.MessageId].checksum {
				t.Fatalf("message %s has changed: %+v", m.MessageId, m.Delivery)
			}
		}
	}
	return copies
}

func anyQueue(string) bool { return true }

// wantNothingLost checks that every message is somewhere, or has gone in a way that is not the walks' doing.
func (s *scenario) wantNothingLost(t *testing.T, othersPublished bool, mayDelete func(id string) bool) {
	t.Helper()
	copies := s.census(t, anyQueue)
	for _, gone := range s.losses {
		switch {
		case gone.why == consumed, gone.why == expired && !gone.at.Before(s.born[gone.id].deadline.Add(-time.Millisecond)),
			gone.why == pushedOut && (othersPublished || s.struck): // Duplicates take room too.
			copies[gone.id]++
		case copies[gone.id] == 0:
			t.Fatalf("message %s was lost: %s", gone.id, gone.why)
		}
	}
	for id := range s.born {
		if copies[id] == 0 && !mayDelete(id) {
			t.Fatalf("message %s has gone", id)
		}
	}
	if messages, bytes := s.scanner.Held(); messages != 0 || bytes != 0 {
		t.Fatalf("%d messages and %d bytes still count as held", messages, bytes)
	}
}

func never(string) bool { return false }

func wantCountsAddUp(t *testing.T, counts protocol.Counts) {
	t.Helper()
	if counts.Scanned != counts.Removed+counts.Kept+counts.InDoubt || counts.Rotated > counts.Kept || counts.Kept < 0 {
		t.Fatalf("the counts do not add up: %+v", counts)
	}
}

func ids(queue *modelQueue) (ids []string) {
	for _, m := range queue.all() {
		ids = append(ids, m.MessageId)
	}
	return ids
}

func TestALookIsFreeOrRefusedBeforeTheFirstDelivery(t *testing.T) {
	eachScenario(t, func(t *testing.T, s *scenario) {
		q, before, quiet := s.source, ids(s.source), s.arrivals == 0
		for range 8 {
			delivered := s.deliveries
			selection := oneOf(s.random, Selection{}, Selection{Limit: 5}, where(func(n int) bool { return n%7 == 3 }))
			selection.Limit = oneOf(s.random, selection.Limit, 2)

			counts, _, err := s.walk(t.Context(), Task{Selection: selection})

			wantCountsAddUp(t, counts)
			releaseCounts := q.quorum() && q.DeliveryLimit != nil && !s.AtLeast(4, 3)
			switch refused := err != nil && !counts.Begun(); {
			case refused && (s.deliveries > delivered || !protocol.AsError(err).Forceable):
				t.Fatalf("refused after %d deliveries: %v", s.deliveries-delivered, err)
			case refused && !s.readOnly && q.otherConsumers == 0 && !q.RejectsPublish && (q.DeliveryLimit == nil || *q.DeliveryLimit > 0):
				t.Fatalf("refused a queue at rest: %v", err)
			case counts.Rotated+counts.Saved > 0 && (!releaseCounts || q.otherConsumers > 0) && !s.everUnreadable:
				t.Fatalf("the look was not free: %+v", counts)
			}
			time.Sleep(oneOf(s.random, 0, 3*time.Second))
		}
		s.wantNothingLost(t, !quiet, never)
		for id, copies := range s.census(t, anyQueue) {
			if copies > 1 {
				t.Fatalf("message %s exists %d times", id, copies)
			}
		}
		after := ids(q)
		if !q.quorum() && quiet && !slices.Equal(after, slices.DeleteFunc(before, func(id string) bool { return !slices.Contains(after, id) })) {
			t.Fatalf("the order has changed to %v", after)
		}
		for _, m := range q.all() {
			if s.AtLeast(4, 3) && m.failures > 0 && !s.everUnreadable {
				t.Fatalf("a look counted as a failure of message %s", m.MessageId)
			}
		}
	})
}

// randomChange is a delete, move or copy of the messages that picks accepts.
func (s *scenario) randomChange() (task Task, deletes bool, picks func(id string) bool) {
	modulus := oneOf(s.random, 1, 2, 9)
	accepts := func(n int) bool { return n%modulus == 0 }
	selection := where(accepts)
	switch born := len(s.born); s.random.IntN(4) {
	case 0:
		var planned plan.Plan
		for id, m := range s.born {
			if accepts(number(id)) {
				planned.IDs = append(planned.IDs, plan.IDOf(m.checksum))
			}
		}
		selection, accepts = Selection{Wanted: planned.Wanted()}, func(n int) bool { return n < born && n%modulus == 0 }
	case 1:
		selection, accepts = Selection{}, func(int) bool { return true }
	}
	deletes = s.chance(3)
	task = forwardTask(selection, !s.chance(3))
	if deletes {
		task = deleteTask(selection)
	} else if s.chance(4) {
		task.Pace = &slowPace{interval: 60 * time.Millisecond}
	}
	task.Rotation = oneOf(s.random, RotateWhenSpent, RotateIfDeep)
	return task, deletes, func(id string) bool { return accepts(number(id)) }
}

func TestAChangeTakesEachMatchOnceAndNothingElse(t *testing.T) {
	eachScenario(t, func(t *testing.T, s *scenario) {
		s.readOnly = false
		quiet := s.arrivals == 0
		_, _, _ = s.walk(t.Context(), Task{Selection: Selection{Limit: 20}})
		task, deletes, picks := s.randomChange()
		task.Selection.Limit = oneOf(s.random, 0, 0, 0, 6)
		present := s.census(t, func(queue string) bool { return queue == sourceName })

		counts, acted, err := s.walk(t.Context(), task)

		t.Logf("%+v, %v", counts, err)
		wantCountsAddUp(t, counts)
		s.wantNothingLost(t, !quiet, func(id string) bool { return deletes && slices.Contains(acted, id) })
		left, arrived := s.census(t, func(queue string) bool { return queue != destinationName }), ids(s.queues[destinationName])
		for i, id := range acted {
			if !picks(id) || slices.Contains(acted[:i], id) || task.Removes && left[id] > 0 {
				t.Fatalf("message %s should not have been taken, or was taken twice, or is still there", id)
			}
		}
		if !deletes && !slices.Equal(arrived, acted) || task.Selection.Limit > 0 && len(acted) > task.Selection.Limit {
			t.Fatalf("acted on %v, and %v arrived", acted, arrived)
		}
		partial := counts.Skipped[protocol.SkippedPartial]
		if partial > 0 && (s.oneInAMQP10 == 0 || s.source.otherConsumers == 0 && quiet && task.Pace == nil) {
			t.Fatal("messages were skipped that could have been read whole")
		}
		for id, copies := range left {
			odd := slices.ContainsFunc(s.source.all(), func(m *stored) bool { return m.MessageId == id && m.Headers[oversize] != nil })
			saved := s.census(t, s.names().IsSaved)[id] > 0
			missed := present[id] > 0 && picks(id) && !slices.Contains(acted, id) && !odd && !saved && partial == 0
			if copies > 1 || missed && counts.Complete && (task.Selection.Limit == 0 || len(acted) < task.Selection.Limit) {
				t.Fatalf("message %s is left %d times by a walk that calls itself complete", id, copies)
			}
		}
		if counts.Stopped == protocol.StoppedHoldBudget && task.Pace == nil && s.scanner.budget.each.messages > 8 {
			t.Fatal("a change gave up at the hold budget")
		}
	})
}

func TestASampleThatIsNotGivenBackDoesNotPassForTheEndOfTheQueue(t *testing.T) {
	eachScenario(t, func(t *testing.T, s *scenario) {
		s.losesDetach, s.arrivals, s.source.otherConsumers, s.source.MessageTTL = true, 0, 0, nil

		counts, _, err := s.walk(t.Context(), Task{})

		if s.struck && counts.Complete && counts.Scanned < counts.Total {
			t.Fatalf("got %+v, %v", counts, err)
		}
	})
}

func TestASampleKeepsTheOrder(t *testing.T) {
	eachScenario(t, func(t *testing.T, s *scenario) {
		// Only messages of one priority, in a queue that nobody else uses and that hides none, have one order.
		s.readOnly, s.arrivals, s.source.otherConsumers, s.source.DelayedRetry = false, 0, 0, nil
		_, _, _ = s.walk(t.Context(), Task{Selection: Selection{Limit: oneOf(s.random, 0, 5, 40)}})
		before := ids(s.source)

		counts, _, err := s.walk(t.Context(), forwardTask(Selection{}, true))

		arrived := ids(s.queues[destinationName])
		before = slices.DeleteFunc(before, func(id string) bool { return !slices.Contains(arrived, id) })
		if !s.mixed && !s.everUnreadable && !slices.Equal(arrived, before) {
			t.Fatalf("%v arrived as %v: %+v, %v", before, arrived, counts, err)
		}
	})
}

func TestNoSingleFaultLosesAMessage(t *testing.T) {
	eachScenario(t, func(t *testing.T, s *scenario) {
		quiet := s.arrivals == 0
		for range s.random.IntN(5) {
			_, _, _ = s.walk(t.Context(), Task{})
		}
		task, deletes, picks := s.randomChange()
		if s.chance(3) {
			task, deletes = Task{Rotation: oneOf(s.random, RotateNever, RotateWhenSpent)}, false
		}
		s.fault, s.stepsToGo = fault(s.random.IntN(int(faultKinds))), 1+s.random.IntN(oneOf(s.random, 30, 300))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if s.fault == noFault {
			time.AfterFunc(time.Duration(s.stepsToGo)*time.Millisecond, cancel)
		}

		counts, _, err := s.walk(ctx, task)

		t.Logf("fault %d struck %v: %+v, %v", s.fault, s.struck, counts, err)
		wantCountsAddUp(t, counts)
		time.Sleep(2 * s.scanner.ShortestStay)
		s.advance(always)
		s.wantNothingLost(t, !quiet, func(id string) bool { return deletes && picks(id) })
		duplicates := 0
		for _, copies := range s.census(t, func(queue string) bool { return task.Removes || queue != destinationName }) {
			duplicates += copies - 1
		}
		if duplicates > counts.InDoubt {
			t.Fatalf("%d duplicates", duplicates)
		}
		isAside := func(queue string) bool { return strings.Contains(queue, ".aside.") }
		if aside := s.census(t, isAside); len(aside) > 0 && !s.source.RejectsPublish {
			t.Fatalf("%v have not come back by themselves", aside)
		}
	})
}

func TestAMessageLeavesOnlyOnceItsCopyAndItsBackupAreStored(t *testing.T) {
	eachScenario(t, func(t *testing.T, s *scenario) {
		s.readOnly = false
		quiet, moves := s.arrivals == 0, s.chance(2)
		selection := where(func(n int) bool { return n%3 > 0 })
		task := deleteTask(selection)
		if moves {
			task = forwardTask(selection, true)
		}
		if full := s.queues[oneOf(s.random, destinationName, backupName)]; s.chance(3) {
			full.MaxLength, full.RejectsPublish = new(int64(10)), true
		}
		s.fault, s.stepsToGo = oneOf(s.random, noFault, crash, readerCut, publisherCut, farDown), 1+s.random.IntN(300)

		counts, _, err := s.walk(t.Context(), withBackups(task))

		t.Logf("fault %d struck %v: %+v, %v", s.fault, s.struck, counts, err)
		wantCountsAddUp(t, counts)
		s.wantNothingLost(t, !quiet, never)
		arrived, backups := ids(s.queues[destinationName]), ids(s.queues[backupName])
		left, twice := s.census(t, func(queue string) bool { return queue != destinationName && queue != backupName }), 0
		for id := range s.born {
			copied, backedUp := slices.Contains(arrived, id), slices.Contains(backups, id)
			lost := slices.ContainsFunc(s.losses, func(gone loss) bool { return gone.id == id })
			if moves && backedUp && !copied || copied && !backedUp && left[id] == 0 && !lost {
				t.Fatalf("message %s is in only one of %v and %v", id, arrived, backups)
			}
			if left[id] > 0 && (copied || backedUp) {
				twice++
			}
		}
		if twice > counts.InDoubt || counts.Removed > len(backups) || counts.Published > len(arrived) {
			t.Fatalf("%d are there twice, with the copies %v and the backups %v", twice, arrived, backups)
		}
		if moves && err == nil && !slices.Equal(arrived, backups) {
			t.Fatalf("%v were backed up as %v", arrived, backups)
		}
	})
}

func modelled(t *testing.T, major, minor int, settings mgmt.Queue, test func(*testing.T, *scenario)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newScenario(1, major, minor, settings)) })
}

func TestNoMessageOvertakesThoseThatACutLeftInDoubt(t *testing.T) {
	modelled(t, 4, 2, mgmt.Queue{}, func(t *testing.T, _ *scenario) {
		for step := range 100 {
			s := newScenario(uint64(step), 3, 13, mgmt.Queue{Type: mgmt.Classic})
			s.fill(40, 0)
			s.fault, s.stepsToGo, s.destinationIsFar = publisherCut, step+1, step%2 == 0
			want := ids(s.source)

			_, _, _ = s.walk(t.Context(), forwardTask(Selection{}, true))

			if arrived := ids(s.queues[destinationName]); !slices.Equal(arrived, want[:len(arrived)]) {
				t.Fatalf("after a cut at step %d, %v arrived", step, arrived)
			}
		}
	})
}

func TestAStrictPriorityQueueIsWalkedToItsEnd(t *testing.T) {
	modelled(t, 4, 3, mgmt.Queue{Type: mgmt.Quorum, DeliveryLimit: new(int64(20))}, func(t *testing.T, s *scenario) {
		s.scanner = New(200, 1<<30)
		s.fill(300, 4)
		s.fill(700, 1)
		want := ids(s.source)[:990]

		counts, _, err := s.walk(t.Context(), deleteTask(where(func(n int) bool { return n >= 990 })))

		if err != nil || !counts.Complete || counts.Removed != 10 || !slices.Equal(ids(s.source), want) || len(s.queues) != 3 {
			t.Errorf("got %+v, %v, with %d queues and the order %v", counts, err, len(s.queues), ids(s.source))
		}
	})
}

func TestDeadLettersFromAQuorumQueueAreSampledThoughAllShowAsRedelivered(t *testing.T) {
	modelled(t, 4, 2, mgmt.Queue{Type: mgmt.Quorum, DeliveryLimit: new(int64(20))}, func(t *testing.T, s *scenario) {
		s.oneInAMQP10, s.formerCount = 1, 1
		s.fill(wholeSample+1, 0)

		counts, _, err := s.walk(t.Context(), forwardTask(Selection{Limit: 2}, true))

		s.wantNothingLost(t, false, never)
		if err != nil || counts.Removed != 2 || s.deliveries > firstWindow {
			t.Errorf("got %+v, %v after %d deliveries", counts, err, s.deliveries)
		}
	})
}

var delaysAll = mgmt.Queue{Type: mgmt.Quorum, DelayedRetry: &mgmt.DelayedRetry{Type: mgmt.DelayAll, Min: 5 * time.Second, Max: time.Minute}}

func TestWhatADelayedRetryHidesDoesNotPassForAbsent(t *testing.T) {
	modelled(t, 4, 3, delaysAll, func(t *testing.T, s *scenario) {
		s.fill(10, 0)

		first, _, _ := s.walk(t.Context(), Task{Selection: Selection{Limit: 10}})
		second, _, err := s.walk(t.Context(), Task{Selection: Selection{Limit: 10}})

		if first.Matched != 10 || !first.Complete || err != nil || second.Complete || second.Stopped != protocol.StoppedDelayedRetry {
			t.Errorf("got %+v, then %+v, %v", first, second, err)
		}
	})
}

func TestAPlanWaitsForTheMessagesThatItsDryRunHid(t *testing.T) {
	modelled(t, 4, 3, delaysAll, func(t *testing.T, s *scenario) {
		s.fill(30, 0)
		var planned plan.Plan
		_, shown, _ := s.walk(t.Context(), Task{Selection: Selection{Limit: 5}})
		for _, id := range shown {
			planned.IDs = append(planned.IDs, plan.IDOf(s.born[id].checksum))
		}

		counts, deleted, err := s.walk(t.Context(), deleteTask(Selection{Wanted: planned.Wanted()}))

		if err != nil || !counts.Complete || len(shown) != 5 || !slices.Equal(deleted, shown) {
			t.Errorf("showed %v and deleted %v: %+v, %v", shown, deleted, counts, err)
		}
	})
}

func TestAWalkThatAReplicaLeftWaitingIsNotComplete(t *testing.T) {
	modelled(t, 4, 2, mgmt.Queue{Type: mgmt.Quorum}, func(t *testing.T, s *scenario) {
		s.fill(10, 0)
		s.fault, s.stepsToGo = replicaBehind, 1

		counts, _, err := s.walk(t.Context(), deleteTask(where(func(int) bool { return true })))

		if err != nil || counts.Complete || counts.Stopped != protocol.StoppedIdle || *counts.Remaining != 10 {
			t.Errorf("got %+v, %v", counts, err)
		}
	})
}

func TestRotationsExtendADeadlineOnceAtMost(t *testing.T) {
	const ttl = 12 * time.Second
	modelled(t, 4, 2, mgmt.Queue{Type: mgmt.Quorum, DeliveryLimit: new(int64(2)), MessageTTL: new(ttl)}, func(t *testing.T, s *scenario) {
		s.fill(5, 0)
		start, rotated := time.Now(), 0

		for ; s.source.ready() > 0 && time.Since(start) < 10*ttl; time.Sleep(time.Second) {
			counts, _, _ := s.walk(t.Context(), Task{})
			rotated += counts.Rotated
		}

		if took := time.Since(start); rotated < 20 || took < ttl || took > ttl+4*time.Second {
			t.Errorf("the messages expired after %v and %d rotations", took, rotated)
		}
	})
}

func TestADeliveryLimitOfZeroIsRefusedForAChangeTooUnlessForced(t *testing.T) {
	modelled(t, 4, 3, mgmt.Queue{Type: mgmt.Quorum, DeliveryLimit: new(int64(0))}, func(t *testing.T, s *scenario) {
		s.fill(3, 0)
		task := forwardTask(Selection{}, true)

		_, _, refusal := s.walk(t.Context(), task)
		delivered := s.deliveries
		task.Force = true
		counts, _, err := s.walk(t.Context(), task)

		if !errors.Is(refusal, protocol.CodeUnsupportedQueue) || delivered > 0 || err != nil || counts.Removed != 3 {
			t.Errorf("got %v after %d deliveries, then %+v, %v", refusal, delivered, counts, err)
		}
	})
}
