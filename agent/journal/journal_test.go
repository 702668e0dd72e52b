package journal

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/jobs"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

const stream = "warrener.journal"

// replica is a journal with the history that it feeds.
type replica struct {
	*Journal
	jobs.History
}

func newReplica(dialer *broker.Dialer, instance string) *replica {
	index := jobs.NewIndex()
	j := New(dialer, protocol.DefaultNames, instance, index, slog.New(slog.DiscardHandler))
	return &replica{j, jobs.History{Index: index, Store: j, Instance: instance}}
}

// open returns a journal that has caught up.
func open(t testing.TB, env *testenv.Env, instance string) *replica {
	t.Helper()
	dialer, err := broker.Settings{AmqpURL: env.AMQPURL}.Dialer()
	if err != nil {
		t.Fatal(err)
	}
	j := newReplica(dialer, instance)
	var running sync.WaitGroup
	running.Go(func() { j.Run(t.Context()) })
	t.Cleanup(running.Wait)
	catchUp(t, j)
	return j
}

func catchUp(t testing.TB, j *replica) {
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
		for _, e := range []jobs.Entry{
			{Kind: jobs.KindStart, Job: new(job(id, protocol.JobRunning, time.Now()))}, {Kind: jobs.KindEnd, Job: new(job(id, protocol.JobDone, time.Now()))},
		} {
			e.Version, e.ID, e.Instance, e.At, e.Identity = 1, id, "owner", e.Job.Started, jobs.Identity{Key: jobs.Sum(id), Parameters: jobs.Sum()}
			body, _ := protocol.JSON.Marshal(e)
			messages = append(messages, raw(env, string(body)))
		}
	}
	env.Publish("", stream, messages...)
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
	if running := j.Running(); len(running) != 1 || running[0].Job != "genuine" || j.State("bare") != "" {
		t.Errorf("got %+v", running)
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
					_, err := writer.Start(t.Context(), job(fmt.Sprint(round, asker, i), protocol.JobRunning, time.Now()), jobs.Identity{})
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
	behind := newReplica(dialer, "owner")
	behind.session = &session{channel: env.Channel()} // it writes, and never gets to read
	if err := behind.session.channel.Confirm(false); err != nil {
		t.Fatal(err)
	}
	behind.session.conn, _ = dialer.Dial(t.Context(), "", "test")
	defer behind.session.conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()

	_, startErr := behind.Start(ctx, job("job", protocol.JobRunning, time.Now()), jobs.Identity{})
	first, endErr := behind.End(ctx, job("job", protocol.JobDone, time.Now()), jobs.Release{})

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
	replicas := []*replica{open(t, env, "a"), open(t, env, "b")}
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
	if _, err := replicas[0].Start(t.Context(), job("new", protocol.JobRunning, time.Now()), jobs.Identity{Key: jobs.Sum("key")}); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the new job", func() bool { return replicas[1].State("new") == protocol.JobRunning })
}
