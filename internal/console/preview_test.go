package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// numbered are the bodies that Fill gives, from first up to but not including end.
func numbered(first, end int) (bodies []string) {
	for n := first; n < end; n++ {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n))
	}
	return bodies
}

// limited previews an action on at most limit of a queue's messages.
func (v *visitor) limited(queue, action string, limit int) *page {
	return v.get(fmt.Sprintf("/choose?all&name=%s&action=%s", queue, action)).submit("limit", strconv.Itoa(limit))
}

func TestTheButtonCoversNoMessageThatArrivesLater(t *testing.T) {
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue := env.Queue(numbered(0, 10)...)
		v := visit(t, env)
		preview := v.get(v.queuePath(queue)).click(`a:contains("Delete all")`).want(http.StatusOK, "Delete 10 messages?", "vhost "+env.Vhost)

		env.Reject(queue, 4)
		env.WaitDepth(queue, 6)
		env.Publish("", queue, testenv.Messages(numbered(10, 16)...)...)
		preview.submit().finished("done").want(http.StatusOK, "Removed6", "4 messages missing", "6 messages left in the queue")

		env.WantBodiesInAnyOrder(queue, numbered(10, 16)...)
	})
}

func TestMessagesGoWhereThePreviewSaidThoughALookReorderedTheQueue(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	a, b, dlq := env.Queue(), env.Queue(), env.QueueWith(amqp.Table{amqp.QueueTypeArg: testenv.Quorum})
	var failures []amqp.Publishing
	for i, origin := range append(slices.Repeat([]string{a}, 25), slices.Repeat([]string{b}, 75)...) {
		failures = append(failures, failedIn(origin, "timeout", strconv.Itoa(i)))
	}
	env.Publish("", dlq, failures...)
	v := visit(t, env)
	v.get(v.queuePath(dlq)).want(http.StatusOK, "20 shown")

	preview := v.limited(dlq, "requeue", 5).want(http.StatusOK, "Requeue 5 messages?")
	preview.submit().finished("done")

	for _, origin := range []string{a, b} {
		promised := 0
		if line := regexp.MustCompile(`(\d+) messages? to ` + origin).FindStringSubmatch(strings.Join(texts(preview.Find("dd p")), " ")); line != nil {
			promised, _ = strconv.Atoi(line[1])
		}
		if got := env.Drain(origin); len(got) != promised {
			t.Errorf("%s got %q, and the preview promised it %d", origin, testenv.Bodies(got), promised)
		}
	}
	env.WaitDepth(dlq, 95)
}

func TestBackAndConfirmAgainGetsTheFirstOutcome(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue(numbered(0, 12)...)
	v := visit(t, env)
	preview := v.limited(queue, "delete", 5)
	job := preview.submit().finished("done")

	// No page may be cached, so Back asks for the preview's address again.
	again := v.get(preview.path).want(http.StatusOK, "You have confirmed this preview").submit()

	if again.path != job.path {
		t.Errorf("the second confirmation led to %s, and the first to %s", again.path, job.path)
	}
	env.WantBodies(queue, numbered(5, 12)...)
}

func TestAMessageThatThePreviewSkippedStaysThoughItsOriginAppears(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	work, late, dlq := env.Queue(), env.Name("late"), env.Queue()
	env.Publish("", dlq, failedIn(late, "e", "x"), failedIn(work, "e", "a"), failedIn(late, "e", "y"), failedIn(work, "e", "b"))
	v := visit(t, env)
	preview := v.get(v.queuePath(dlq)).click(`a:contains("Requeue all")`).want(http.StatusOK, "Requeue 2 messages?", "2 messages skipped")

	env.Declare(late, nil)
	preview.submit().finished("done")

	env.WantBodies(work, "a", "b")
	env.WantBodies(late)
	env.WantBodies(dlq, "x", "y")
}

func TestAMessagesButtonTakesThatTwinAndShowsAChecksumToPaste(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue, exchange := env.Queue(), env.Exchange("fanout", nil)
	env.Bind(queue, exchange, "", nil)
	for _, key := range []string{"first", "second", "third"} {
		env.Publish(exchange, key, testenv.Messages("twin")...)
	}
	v := visit(t, env)

	preview := v.get(v.queuePath(queue)).click(`.message:contains("third") a:contains("Delete")`)
	preview.submit().finished("done")

	if shown := preview.words(".facts"); !regexp.MustCompile(`the message [0-9a-f]{16}`).MatchString(shown) {
		t.Errorf("the preview shows no checksum that a command would take: %s", shown)
	}
	env.WaitDepth(queue, 2)
	if left := env.Drain(queue); left[0].RoutingKey != "first" || left[1].RoutingKey != "second" {
		t.Errorf("the keys %q and %q are left", left[0].RoutingKey, left[1].RoutingKey)
	}
}

func TestAShortPreviewOffersToReadOnAndOtherwiseCoversOnlyWhatItRead(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	agenttest.Start(t, env, func(config *agent.Config) { config.HoldMessages = 100 })
	v := enter(t, env, env.AMQPURL)
	preview := func(from int) (string, *page) {
		queue := env.Queue(numbered(0, 300)...)
		summary := v.get(v.queuePath(queue)).submit("where", fmt.Sprint("body.n >= ", from)).want(http.StatusOK, "lower bound", "Read on")
		if strings.Contains(summary.words("main"), "at least 0") {
			t.Errorf("the summary says at least 0")
		}
		return queue, summary.click(`a:contains("Delete matches")`).want(http.StatusOK, "left alone", "republishes")
	}

	queue, short := preview(250)
	short.want(http.StatusOK, "Nothing to delete so far").
		press("Read on").want(http.StatusOK, "Delete 50 messages?", "rotated").submit().finished("done")
	env.WantBodiesInAnyOrder(queue, numbered(0, 250)...)

	queue, short = preview(20)
	var covered int
	_, err := fmt.Sscanf(short.words("h1"), "Delete %d messages?", &covered)
	check(t, err)
	short.submit().finished("done")
	env.WantBodiesInAnyOrder(queue, append(numbered(0, 20), numbered(20+covered, 300)...)...)
}

func TestALookThatIsNotFreeIsForcedOnlyByItsButton(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.QueueWith(amqp.Table{
		amqp.QueueTypeArg: testenv.Quorum, "x-delivery-limit": int32(5), "x-message-ttl": int32(600_000), "x-dead-letter-exchange": "amq.direct",
	}, "waiting")
	v := visit(t, env)
	if env.AtLeast(4, 3) {
		v.get(v.queuePath(queue)).want(http.StatusOK, "waiting")
		return
	}

	refused := v.get(v.queuePath(queue)+"&force=true").want(http.StatusUnprocessableEntity, "unsupported_queue")
	refused.press("Accept that cost").want(http.StatusOK, "waiting").
		click(`a:contains("Delete all")`).want(http.StatusUnprocessableEntity, "Cannot delete").
		press("Accept that cost").want(http.StatusOK, "Delete 1 message?").submit().finished("done")

	env.WantBodies(queue)
	stream := env.QueueWith(amqp.Table{amqp.QueueTypeArg: "stream"})
	if v.get("/preview?all&action=delete&name="+stream).want(http.StatusUnprocessableEntity, "stream").Find("button").Length() > 0 {
		t.Error("force is offered where it cannot help")
	}
}
