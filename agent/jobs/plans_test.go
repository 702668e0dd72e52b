package jobs

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warrener/warrener/agent/shutdown"
	"github.com/warrener/warrener/ops/plan"
	"github.com/warrener/warrener/protocol"
)

// process is Jobs in memory, and with a folder also in files.
func process(t *testing.T, folder string) *Jobs {
	stages, index := shutdown.New(), NewIndex()
	t.Cleanup(stages.End)
	memory := NewMemory(index)
	history := History{Index: index, Store: memory}
	if folder != "" {
		files, err := NewFiles(stages.Outbound, memory, folder, "broker")
		if err != nil {
			t.Fatal(err)
		}
		history.Store = files
	}
	return New(Config{History: history, Stages: stages, Announce: func(protocol.Job) {}, Log: slog.New(slog.DiscardHandler)})
}

// planned makes a plan and returns the command that carries it out.
func planned(t *testing.T, s *Jobs, ids ...plan.ID) Command {
	c := Command{ID: "first", Spec: protocol.MessagesDelete.Spec, Request: protocol.DeleteRequest{}}
	token, err := s.SavePlan(t.Context(), c, &plan.Plan{IDs: ids})
	if err != nil {
		t.Fatal(err)
	}
	c.Request = protocol.DeleteRequest{Run: protocol.Run{Plan: token}}
	return c
}

// wantStart starts c under an id, and checks which earlier job it stands for, if any.
func wantStart(t *testing.T, s *Jobs, c Command, id, wantEarlier string) *Run {
	t.Helper()
	c.ID = id
	run, earlier, err := s.Start(c)
	if err != nil || earlier != wantEarlier {
		t.Fatalf("%s stands for %q, %v; want %q", id, earlier, err, wantEarlier)
	}
	return run
}

func finish(run *Run, counts *protocol.Counts, err *protocol.Error) {
	run.Finish(counts, err)
	run.Close()
}

func TestPlanExpiresAfterFifteenMinutesButItsMessageIDDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := process(t, "")
		used, unused := planned(t, s), planned(t, s)
		used.MessageID = "id"
		time.Sleep(PlanLifetime - time.Second)
		finish(wantStart(t, s, used, "first", ""), nil, nil)
		time.Sleep(2 * time.Second)

		if _, _, err := s.Start(unused); !errors.Is(err, protocol.CodePlanExpired) {
			t.Errorf("got %v", err)
		}
		wantStart(t, s, used, "second", "first")
	})
}

func TestOnlyARefusalThatTouchedNothingLeavesAPlanUnused(t *testing.T) {
	for _, test := range []struct {
		code    protocol.Code
		counts  *protocol.Counts
		earlier string
	}{
		{protocol.CodeQueueBusy, nil, ""}, {protocol.CodeBrokerUnavailable, nil, ""}, {protocol.CodeUnsupportedQueue, &protocol.Counts{}, ""},
		{protocol.CodeUnsupportedQueue, &protocol.Counts{Scanned: 1}, "first"}, {protocol.CodeBrokerUnavailable, &protocol.Counts{}, "first"},
		{protocol.CodeCancelled, nil, "first"},
	} {
		folder := t.TempDir()
		s := process(t, folder)
		c := planned(t, s)
		finish(wantStart(t, s, c, "first", ""), test.counts, protocol.Errorf(test.code, "refused"))
		if run := wantStart(t, process(t, folder), c, "second", test.earlier); run != nil {
			finish(run, nil, nil)
		}
	}
}

func TestOneCallersPlansLeaveRoomForOthersAndExpire(t *testing.T) {
	const largest = plan.MaxMessages * idBytes
	budget, now := planBudget{byCaller: map[string]int{}}, time.Now()
	var granted []int
	for _, caller := range []string{"a", "b", "c"} {
		count := 0
		for budget.spend(caller, largest, now) {
			count++
		}
		granted = append(granted, count)
	}
	if !slices.Equal(granted, []int{6, 6, 4}) || !budget.spend("a", largest, now.Add(PlanLifetime+time.Second)) || len(budget.byCaller) != 1 {
		t.Errorf("got %v plans, then %v", granted, budget.byCaller)
	}
}

func TestPlanInFilesRunsOnceAcrossProcesses(t *testing.T) {
	folder := t.TempDir()
	c := planned(t, process(t, folder), plan.ID{1}, plan.ID{2})
	runner, waiter := process(t, folder), process(t, folder)
	run := wantStart(t, runner, c, "first", "")
	if loaded, err := runner.LoadPlan(t.Context(), c); err != nil || !slices.Equal(loaded.IDs, []plan.ID{{1}, {2}}) {
		t.Fatalf("got %v, %v", loaded, err)
	}

	wantStart(t, waiter, c, "meanwhile", "first")
	finish(run, &protocol.Counts{Removed: 2}, nil)
	later := process(t, folder)
	wantStart(t, later, c, "later", "first")

	for _, s := range []*Jobs{waiter, later} {
		if job, err := s.Await(t.Context(), "first", func(protocol.Counts) {}); err != nil || job.Result.Removed != 2 {
			t.Errorf("got %+v, %v", job, err)
		}
	}
}

func TestJobOfADeadProcessIsInterruptedAndNotRunAgain(t *testing.T) {
	folder := t.TempDir()
	dying, next := process(t, folder), process(t, folder)
	c := Command{Spec: protocol.MessagesDelete.Spec, Request: protocol.DeleteRequest{}, MessageID: "id"}
	wantStart(t, dying, c, "first", "").Close()
	dying.History.Store.(*Files).markGone("first") // as the system does with the locks of a dead process

	wantStart(t, next, c, "second", "first")

	if job, err := next.Await(t.Context(), "first", func(protocol.Counts) {}); err != nil || job.State != protocol.JobInterrupted {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestPlanFilesArePrivateAndGoWhenTheyExpire(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "plans")
	s := process(t, folder)
	finish(wantStart(t, s, planned(t, s), "first", ""), nil, nil)
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	past := time.Now().Add(-PlanLifetime - time.Second)
	for _, path := range append(paths, folder) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 || os.Chtimes(path, past, past) != nil {
			t.Fatalf("%s: %v, %v", path, info, err)
		}
	}

	process(t, folder)

	if left, _ := os.ReadDir(folder); len(paths) != 4 || len(left) != 2 || filepath.Ext(left[0].Name()) != keyFile || left[1].Name() != mutexFile {
		t.Errorf("of %v, %v are left; want the job's record, which undo needs, and the mutex", paths, left)
	}
}
