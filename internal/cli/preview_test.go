package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// numbered are the bodies that Fill gives, from first up to but not including end.
func numbered(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n))
	}
	return bodies
}

func TestTheQuestionCoversNoMessageThatArrivesLater(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		u, queue := withAgent(t, env), env.Queue(numbered(0, 10)...)
		term := u.onTerminal("delete " + queue + " --all")
		term.await(`Delete 10 messages from ` + queue + ` in vhost ` + env.Vhost + ` on \S+:\d+\? \[y/N\]`)

		env.Reject(queue, 4)
		env.WaitDepth(queue, 6)
		env.Publish("", queue, testenv.Messages(numbered(10, 16)...)...)
		term.pressAndExit("y\n", exitPartial)

		term.await(`Deleted 6 of(?s:.*)4  missing(?s:.*)6  left in the queue`)
		env.WantBodiesInAnyOrder(queue, numbered(10, 16)...)
	})
}

func TestMessagesGoWhereThePreviewSaidThoughALookReorderedTheQueue(t *testing.T) {
	u := newUser(t)
	a, b, dlq := u.Queue(), u.Queue(), u.QueueWith(amqp.Table{amqp.QueueTypeArg: testenv.Quorum})
	var failures []amqp.Publishing
	for i, origin := range append(slices.Repeat([]string{a}, 25), slices.Repeat([]string{b}, 75)...) {
		failures = append(failures, failed(strconv.Itoa(i), origin, "timeout"))
	}
	u.Publish("", dlq, failures...)
	u.run(exitOK, "list", dlq, "--limit", "20")

	term := u.onTerminal("requeue " + dlq + " --limit 5")
	term.await(`Requeue 5 messages`)
	preview := term.text()
	term.pressAndExit("y\n", exitOK)

	for _, origin := range []string{a, b} {
		promised := 0
		if line := regexp.MustCompile(`(\d+)  to ` + origin + `\s`).FindStringSubmatch(preview); line != nil {
			promised, _ = strconv.Atoi(line[1])
		}
		if got := u.Drain(origin); len(got) != promised {
			t.Errorf("%s got %q, and the preview promised it %d", origin, testenv.Bodies(got), promised)
		}
	}
	u.WaitDepth(dlq, 95)
}

func TestAMessageThatThePreviewSkippedStaysThoughItsOriginAppears(t *testing.T) {
	u := newUser(t)
	work, late, dlq := u.Queue(), u.Name("late"), u.Queue()
	u.Publish("", dlq, failed("x", late, "e"), failed("a", work, "e"), failed("y", late, "e"), failed("b", work, "e"))
	term := u.onTerminal("requeue " + dlq + " --all")
	term.await(`2  skipped: origin missing(?s:.*)Requeue 2 messages`)

	u.Declare(late, nil)
	term.pressAndExit("y\n", exitOK)

	u.WantBodies(work, "a", "b")
	u.WantBodies(late)
	u.WantBodies(dlq, "x", "y")
}

func TestAShortPreviewOffersToReadOnAndOtherwiseCoversOnlyWhatItRead(t *testing.T) {
	u := newUser(t, smallBudget)
	ask := func(from int) (queue string, term *terminal) {
		queue = u.Queue(numbered(0, 300)...)
		term = u.onTerminal(fmt.Sprintf("delete %s --where 'body.n >= %d'", queue, from))
		term.await(`republishes(?s:.*)Read on .*\[y/N\]`)
		if strings.Contains(term.text(), "at least") {
			t.Errorf("the preview is vague:\n%s", term.text())
		}
		return queue, term
	}

	queue, term := ask(250)
	term.pressAndExit("n\n", exitPartial)
	term.await(`Nothing to delete`)
	u.WantBodies(queue, numbered(0, 300)...)

	queue, term = ask(250)
	term.press("y\n")
	term.await(`rotated(?s:.*)Delete 50 messages .*\[y/N\]`)
	term.pressAndExit("y\n", exitOK)
	u.WantBodiesInAnyOrder(queue, numbered(0, 250)...)

	queue, term = ask(20)
	term.press("n\n")
	covered, _ := strconv.Atoi(term.await(`Delete (\d+) messages .*\[y/N\]`))
	term.pressAndExit("y\n", exitOK)
	u.WantBodiesInAnyOrder(queue, append(numbered(0, 20), numbered(20+covered, 300)...)...)
}

func TestThePlanOfADryRunRunsOnceAndNeedsNoQuestion(t *testing.T) {
	u := newUser(t)
	queue := u.Queue(numbered(0, 12)...)
	dry := u.run(exitOK, "delete", queue, "--limit", "5", "--dry-run").says("Would delete 5 of 12", "--plan")

	for range 2 {
		u.run(exitOK, "delete", queue, "--limit", "5", "--plan", dry.plan()).says("Deleted 5 of 12")
	}

	u.WantBodies(queue, numbered(5, 12)...)
}

func (o outcome) plan() string {
	o.t.Helper()
	line := regexp.MustCompile(`(?m)^plan: (\S+)$`).FindStringSubmatch(o.stdout)
	if line == nil {
		o.t.Fatalf("no plan in:\n%s", o.stdout)
	}
	return line[1]
}

func TestADryRunSaysHowManyWouldFit(t *testing.T) {
	u := newUser(t)
	from, to := u.Queue(numbered(0, 5)...), u.QueueWith(amqp.Table{"x-max-length": int32(3), "x-overflow": "reject-publish"})

	u.run(exitOK, "move", from, "--all", "--to-queue", to, "--dry-run").says("3  would fit", "room for only 3")
}

// twins fills a new queue with messages that differ only in their routing keys a, b and c.
func (u user) twins() (queue string) {
	queue, exchange := u.Queue(), u.Exchange("fanout", nil)
	u.Bind(queue, exchange, "", nil)
	for _, key := range []string{"a", "b", "c"} {
		u.Publish(exchange, key, testenv.Messages("twin")...)
	}
	return queue
}

func (u user) wantKeys(queue string, want ...string) {
	u.t.Helper()
	u.WaitDepth(queue, len(want))
	var keys []string
	for _, delivery := range u.Drain(queue) {
		keys = append(keys, delivery.RoutingKey)
	}
	slices.Sort(keys)
	if !slices.Equal(keys, want) {
		u.t.Errorf("%s holds the keys %q, want %q", queue, keys, want)
	}
}

func TestTheStartOfAChecksumTellsTwinsApartByRoutingKey(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		u := withAgent(t, env)
		queue := u.twins()
		third := decoded[protocol.ListResult](u.run(exitOK, "list", queue, "--where", `routing_key == "c"`, "--json")).Messages[0]

		term := u.onTerminal("delete " + queue + " --checksum " + third.Checksum[:16])
		term.await(`Delete 1 message from`)
		term.pressAndExit("y\n", exitOK)

		u.wantKeys(queue, "a", "b")
	})
}

func TestRemoveTakesOnlyTheTwinThatIsInTheFile(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		u, path := withAgent(t, env), newPath(t)
		queue := u.twins()

		term := u.onTerminal("export " + queue + " " + path + " --limit 1 --remove")
		term.await(`Delete the 1 message in the file from ` + queue + ` in vhost ` + env.Vhost)
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		others := []string{"a", "b", "c"}
		for saved := range archive.Messages(archive.Pieces(file)) {
			exported := saved.Message
			others = slices.DeleteFunc(others, func(key string) bool { return key == exported.RoutingKey })
			// With the exported twin gone, one that is in no file stands at the head.
			u.run(exitOK, "delete", queue, "--where", fmt.Sprintf("routing_key == %q", exported.RoutingKey), "--yes")
		}
		term.pressAndExit("y\n", exitPartial)

		u.wantKeys(queue, others...)
	})
}

func TestALookThatIsNotFreeIsForcedOnlyAfterAYes(t *testing.T) {
	u := newUser(t)
	queue := u.QueueWith(amqp.Table{
		amqp.QueueTypeArg: testenv.Quorum, "x-delivery-limit": int32(5), "x-message-ttl": int32(600_000), "x-dead-letter-exchange": "amq.direct",
	}, "waiting")
	if u.AtLeast(4, 3) {
		u.run(exitOK, "list", queue).says("waiting")
		return
	}
	ask := func() *terminal {
		term := u.onTerminal("list " + queue)
		term.await(`warning: .+(?s:.*)Accept that cost .*\[y/N\]`)
		return term
	}

	u.piping("y\n").run(exitUnsafe, "list", queue).says("--force")
	u.onTerminal("export "+queue+" --yes").pressAndExit("y\n", exitUnsafe)
	ask().pressAndExit("n\n", exitUnsafe)
	forced := ask()
	forced.pressAndExit("y\n", exitOK)

	forced.await(`body +waiting`)
	stream := u.QueueWith(amqp.Table{amqp.QueueTypeArg: "stream"})
	u.onTerminal("delete "+stream+" --all").pressAndExit("", exitUnsafe)
}

func TestALookThatRotatedSaysSo(t *testing.T) {
	u := newUser(t, smallBudget)
	queue := u.Queue(numbered(0, 150)...)

	for _, args := range [][]string{{"summary"}, {"summary", "--json"}, {"list", "--all"}, {"export"}} {
		if stderr := u.run(exitOK, append(args, queue, "--rotate")...).stderr; !strings.Contains(stderr, "rotated") {
			t.Errorf("%q rotated the queue and said only %q", args, stderr)
		}
	}
}
