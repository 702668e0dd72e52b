package journal

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

const stream = "warrener.journal"

// open returns a journal that has caught up.
func open(t testing.TB, env *testenv.Env, instance string) *Journal {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: env.AMQPURL}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	j := New(dialer, protocol.DefaultNames, instance, slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() { j.Run(t.Context()) })
	t.Cleanup(running.Wait)
	catchUp(t, j)
	return j
}

func catchUp(t testing.TB, j *Journal) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if err := j.Sync(ctx); err != nil {
		t.Fatal(err)
	}
}

func job(id string, state protocol.JobState, started time.Time) protocol.Job {
	return protocol.Job{
		Job: id, State: state, Caller: "ops", Method: "messages.delete", Vhost: "/", Target: "orders.dlq", Instance: "owner",
		Started: protocol.Time{Time: started}, Result: new(protocol.NewCounts()),
	}
}

func raw(env *testenv.Env, body string) amqp.Publishing {
	return amqp.Publishing{Type: entryType, UserId: env.User, Body: []byte(body)}
}

// history writes the start and end of n jobs, as a replica long gone would have.
func history(env *testenv.Env, n int) {
	var messages []amqp.Publishing
	for i := range n {
		id := fmt.Sprintf("%016d", i)
		for _, e := range []entry{
			{Kind: kindStart, Job: new(job(id, protocol.JobRunning, time.Now()))}, {Kind: kindEnd, Job: new(job(id, protocol.JobDone, time.Now()))},
		} {
			e.Version, e.ID, e.Instance, e.At, e.Identity = version, id, "owner", e.Job.Started, Identity{Key: Sum(id), Parameters: Sum()}
			body, _ := protocol.JSON.Marshal(e)
			messages = append(messages, raw(env, string(body)))
		}
	}
	env.Publish("", stream, messages...)
}

func TestOneOfARaceStartsAndOneEnds(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	replicas := []*Journal{open(t, env, "a"), open(t, env, "b"), open(t, env, "c")}
	race := func(what string, try func(i int, j *Journal) (bool, error)) {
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
		if racers.Wait(); wins.Load() != 1 {
			t.Fatalf("%d %s counted", wins.Load(), what)
		}
	}

	race("starts", func(i int, j *Journal) (bool, error) {
		earlier, err := j.Start(t.Context(), job(fmt.Sprint(i), protocol.JobRunning, time.Now()), Identity{Key: Sum("key")})
		return earlier == nil, err
	})
	winner := replicas[0].Find(Identity{Key: Sum("key")}).ID
	race("ends", func(_ int, j *Journal) (bool, error) {
		return j.End(t.Context(), job(winner, protocol.JobInterrupted, time.Now()), false)
	})

	if jobs, err := open(t, env, "late").List(t.Context(), "", 100, func(protocol.Job) bool { return true }); len(jobs) != 1 || jobs[0].Job != winner {
		t.Errorf("got %+v, %v", jobs, err)
	}
}

func TestOnlyTheAgentsOwnEntriesOfAKnownVersionCount(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	j := open(t, env, "a")
	// This is version 1 as released. Later releases must go on reading it.
	start := func(id string) amqp.Publishing {
		now := time.Now().UTC().Format(time.RFC3339)
		return raw(env, `{"version":1,"kind":"start","at":"`+now+`","instance":"x","id":"`+id+`","new_field":1,"key":"000102030405060708090a0b0c0d0e0f",`+
			`"job":{"job":"`+id+`","state":"running","method":"messages.delete","instance":"x","started":"`+now+`"}}`)
	}
	anonymous, retyped, newer, foreign := start("anonymous"), start("retyped"), start("newer"), start("foreign")
	anonymous.UserId, retyped.Type = "", "messages.delete"
	newer.Body = []byte(strings.Replace(string(newer.Body), `"version":1`, `"version":2`, 1))
	user := env.NewUser("", ".*", ".*", ".*")
	foreign.UserId = user.Name
	conn, err := amqp.Dial(user.AMQPURL)
	if err != nil {
		t.Fatal(err)
	}
	channel, err := conn.Channel()
	if err != nil || channel.Confirm(false) != nil {
		t.Fatal(err)
	}
	if confirm, err := channel.PublishWithDeferredConfirm("", stream, false, false, foreign); err != nil || !confirm.Wait() || conn.Close() != nil {
		t.Fatal(err)
	}
	relay := env.QueueWith(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": stream})
	env.Publish("", relay, start("dead-lettered"))
	env.Reject(relay, 1)
	if env.Major() >= 4 { // on 3.10 a dead letter does not reach a stream
		testenv.Eventually(t, "the dead letter", func() bool { return j.position() == 3 })
	}

	env.Publish("", stream, anonymous, retyped, newer, raw(env, "junk"), raw(env, `{"version":1,"kind":"end","id":"bare"}`),
		raw(env, `{"version":1,"kind":"new_kind"}`), start("genuine"))

	testenv.Eventually(t, "the last entry", func() bool { return j.State("genuine") != "" })
	if jobs := j.Running(); len(jobs) != 1 || jobs[0].Job != "genuine" || j.State("bare") != "" {
		t.Errorf("got %+v", jobs)
	}
}

func TestJobsBeyondTheCacheAreReadFromTheStream(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	j := open(t, env, "a")
	const n = 4 * cachedJobs
	history(env, n)
	testenv.Eventually(t, "the last job", func() bool { return j.State(fmt.Sprintf("%016d", n-1)) == protocol.JobDone })

	jobs, err := j.List(t.Context(), protocol.JobDone, n-1, func(job protocol.Job) bool { return job.Target == "orders.dlq" })
	if len(jobs) != n-1 || err != nil {
		t.Fatalf("got %d jobs, %v", len(jobs), err)
	}
	for i, job := range jobs {
		if job.Job != fmt.Sprintf("%016d", n-1-i) || job.State != protocol.JobDone {
			t.Fatalf("job %d is %+v", i, job)
		}
	}
	if job, err := j.Get(t.Context(), fmt.Sprintf("%016d", 7)); job == nil || job.Caller != "ops" {
		t.Errorf("got %+v, %v", job, err)
	}
	if tip, next := j.tip(t.Context()), j.position(); tip != next-1 {
		t.Errorf("the stream's tip is %d, and the next entry %d", tip, next)
	}
}

func TestTipIsNeverOlderThanTheQuestion(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	writer, reader := open(t, env, "writer"), open(t, env, "reader")
	ask := func(round string) {
		var askers sync.WaitGroup
		for asker := range 8 {
			askers.Go(func() {
				for i := range 10 {
					_, err := writer.Start(t.Context(), job(fmt.Sprint(round, asker, i), protocol.JobRunning, time.Now()), Identity{})
					if written := writer.position() - 1; err != nil || reader.tip(t.Context()) < written {
						t.Errorf("%s: the tip is before offset %d, which had been written (%v)", round, written, err)
					}
				}
			})
		}
		askers.Wait()
	}

	ask("on one channel")
	conn, err := reader.lookups.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	ask("after a lost connection")
}

func TestJobWithoutAKeyDoesNotWaitForOldEntries(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	reader := open(t, env, "reader")
	dialer, _ := broker.Settings{AmqpURL: env.AMQPURL}.Dialer()
	behind := New(dialer, protocol.DefaultNames, "owner", slog.New(slog.DiscardHandler))
	behind.session = &session{channel: env.Channel()} // it writes, and never gets to read
	if err := behind.session.channel.Confirm(false); err != nil {
		t.Fatal(err)
	}
	behind.session.conn, _ = dialer.Dial(t.Context(), "", "test")
	defer behind.session.conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()

	_, startErr := behind.Start(ctx, job("job", protocol.JobRunning, time.Now()), Identity{})
	first, endErr := behind.End(ctx, job("job", protocol.JobDone, time.Now()), false)

	if startErr != nil || endErr != nil || !first {
		t.Fatalf("got %v, %v, first: %v", startErr, endErr, first)
	}
	testenv.Eventually(t, "the job's end", func() bool { return reader.State("job") == protocol.JobDone })
}

// BenchmarkStartWith100000Jobs reports how long a new replica takes to catch up, and what it then holds.
func BenchmarkStartWith100000Jobs(b *testing.B) {
	env := testenv.New(b)
	if _, err := env.Channel().QueueDeclare(stream, true, false, false, false, streamArguments); err != nil {
		b.Fatal(err)
	}
	history(env, 100_000)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before := heap()
	for b.Loop() {
		open(b, env, "new")
	}
	b.ReportMetric((heap()-before)/float64(b.N), "MiB")
}

func TestALongStreamThatIsDeletedIsReadAnewFromItsStart(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	replicas := []*Journal{open(t, env, "a"), open(t, env, "b")}
	history(env, 100)
	last := fmt.Sprintf("%016d", 99)
	for _, j := range replicas {
		testenv.Eventually(t, "the last job", func() bool { return j.State(last) == protocol.JobDone })
	}

	if _, err := env.Channel().QueueDelete(stream, false, false, false); err != nil {
		t.Fatal(err)
	}

	for _, j := range replicas {
		testenv.Eventually(t, "the old jobs to be forgotten", func() bool { return j.State(last) == "" })
	}
	if _, err := replicas[0].Start(t.Context(), job("new", protocol.JobRunning, time.Now()), Identity{Key: Sum("key")}); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the new job", func() bool { return replicas[1].State("new") == protocol.JobRunning })
}
