package jobs_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/agent/journal"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// opener returns one more writer's view of the same store.
type opener func(instance string) jobs.History

// eachStore runs a test on every back end.
func eachStore(t *testing.T, test func(*testing.T, opener)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) {
		index := jobs.NewIndex()
		store := jobs.NewMemory(index)
		test(t, func(instance string) jobs.History {
			return jobs.History{Index: index, Store: store, Instance: instance}
		})
	})
	t.Run("journal", func(t *testing.T) {
		dialer, err := broker.Settings{AmqpURL: testenv.New(t).AMQPURL}.Dialer()
		must(t, err)
		test(t, func(instance string) jobs.History {
			index := jobs.NewIndex()
			store := journal.New(dialer, protocol.DefaultNames, instance, index, slog.New(slog.DiscardHandler))
			var running sync.WaitGroup
			running.Go(func() { store.Run(t.Context()) })
			t.Cleanup(running.Wait)
			testenv.Eventually(t, "the journal to be read", index.CaughtUp)
			return jobs.History{Index: index, Store: store, Instance: instance}
		})
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func job(id string, state protocol.JobState) protocol.Job {
	return protocol.Job{Job: id, State: state, Caller: "ops", Target: "orders.dlq", Instance: "a", Started: *protocol.At(time.Now())}
}

func anyJob(protocol.Job) bool { return true }

var keyed = jobs.Identity{Key: jobs.Sum("key")}

func TestOneOfARaceStartsAndOneEnds(t *testing.T) {
	eachStore(t, func(t *testing.T, open opener) {
		replicas := []jobs.History{open("a"), open("b"), open("c")}
		race := func(what string, try func(i int, h jobs.History) (bool, error)) {
			var wins atomic.Int32
			var racers sync.WaitGroup
			for i := range 12 {
				racers.Go(func() {
					if won, err := try(i, replicas[i%3]); err != nil {
						t.Error(err)
					} else if won {
						wins.Add(1)
					}
				})
			}
			racers.Wait()
			if wins.Load() != 1 {
				t.Fatalf("%d %s counted", wins.Load(), what)
			}
		}

		race("starts", func(i int, h jobs.History) (bool, error) {
			earlier, err := h.Start(t.Context(), job(fmt.Sprint(i), protocol.JobRunning), keyed)
			return earlier == nil, err
		})
		winner := replicas[0].Find(keyed).ID
		race("ends", func(_ int, h jobs.History) (bool, error) {
			return h.End(t.Context(), job(winner, protocol.JobInterrupted), jobs.Release{})
		})

		if all, err := open("late").List(t.Context(), jobs.Query{Limit: 100, Wanted: anyJob}); len(all) != 1 || all[0].Job != winner {
			t.Errorf("got %+v, %v", all, err)
		}
	})
}

func TestOthersSeeProgressAndACancelAndMayReuseAReleasedKey(t *testing.T) {
	eachStore(t, func(t *testing.T, open opener) {
		owner, other, ctx := open("a"), open("b"), t.Context()
		_, err := owner.Start(ctx, job("first", protocol.JobRunning), keyed)
		must(t, err)
		_, changed := owner.Watch("first")

		must(t, owner.Progress(ctx, "first", protocol.Counts{Removed: 7}))
		must(t, other.Cancel(ctx, "first", "ann"))

		<-changed
		if got, _ := other.Watch("first"); got.Result.Removed != 7 || *got.CancelledBy != "ann" {
			t.Errorf("got %+v", got)
		}
		_, err = owner.End(ctx, job("first", protocol.JobFailed), jobs.Release{AllKeys: true})
		must(t, err)
		if earlier, err := other.Start(ctx, job("second", protocol.JobRunning), keyed); earlier != nil || err != nil {
			t.Errorf("got %+v, %v", earlier, err)
		}
	})
}

func TestJobsBeyondTheCacheAreReadFromTheStore(t *testing.T) {
	eachStore(t, func(t *testing.T, open opener) {
		const count = 400
		h := open("a")
		var writers sync.WaitGroup
		for i := range count {
			writers.Go(func() {
				if _, err := h.End(t.Context(), job(fmt.Sprint(i), protocol.JobDone), jobs.Release{}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()

		all, err := h.List(t.Context(), jobs.Query{State: protocol.JobDone, Limit: count, Wanted: func(job protocol.Job) bool { return job.Target == "orders.dlq" }})
		if len(all) != count {
			t.Fatalf("got %d jobs, %v", len(all), err)
		}
		newest, err := h.List(t.Context(), jobs.Query{Limit: 1, Wanted: anyJob})
		must(t, err)
		oldest, err := h.Get(t.Context(), all[count-1].Job)
		if oldest == nil || oldest.Caller != "ops" || len(newest) != 1 || newest[0].Job != all[0].Job {
			t.Errorf("got %+v and %+v, %v", oldest, newest, err)
		}
	})
}

func TestPlansOfAnySizeComeBackWholeToAnyReader(t *testing.T) {
	eachStore(t, func(t *testing.T, open opener) {
		writer, reader, ctx := open("a").Store, open("b").Store, t.Context()
		if data, err := reader.LoadPlan(ctx, jobs.Sum("none yet"), 0, 1); data != nil || err != nil {
			t.Fatalf("got %q, %v", data, err)
		}
		var together sync.WaitGroup
		for _, size := range []int{10, 100_000, 3_000_028} {
			together.Go(func() {
				name, data := jobs.Sum(fmt.Sprint(size)), make([]byte, size)
				_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
				position, saveErr := writer.SavePlan(ctx, name, data)
				whole, wholeErr := reader.LoadPlan(ctx, name, position, 1<<30)
				start, startErr := reader.LoadPlan(ctx, name, position, 5)
				other, otherErr := reader.LoadPlan(ctx, jobs.Sum("other"), position, 5)
				err := errors.Join(saveErr, wholeErr, startErr, otherErr)
				if err != nil || !bytes.Equal(whole, data) || !bytes.Equal(start, data[:5]) || other != nil {
					t.Errorf("saved %d bytes, and got %d, %d and %d: %v", size, len(whole), len(start), len(other), err)
				}
			})
		}
		together.Wait()
	})
}
