package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

func TestAGroupIsPreviewedThenRequeued(t *testing.T) {
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		work, errors := env.Queue(), env.Queue()
		const awkward = "no \"stock\" & <none>\r\n\tcoming+"
		env.Publish("", errors, failedIn(work, awkward, "a"), failedIn(work, "timeout", "b"), failedIn(work, awkward, "c"))
		v := visit(t, env)

		preview := v.get(v.queuePath(errors)).click(`.group a:contains("Requeue")`).
			want(http.StatusOK, "Requeue 2 messages?", "2 messages to "+work)
		env.WaitDepth(errors, 3)
		env.WantBodies(work)
		job := preview.submit().finished("done").want(http.StatusOK, "Removed2")

		env.WantBodiesInAnyOrder(work, "a", "c")
		env.WantBodies(errors, "b")
		if listed := v.get("/jobs").click("tbody a"); listed.path != job.path {
			t.Errorf("the list of jobs leads to %s, want %s", listed.path, job.path)
		}
	})
}

func TestAConfirmationRunsOnce(t *testing.T) {
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		queue := env.Queue("twin", "twin", "other")
		v := visit(t, env)
		preview := v.get(v.queuePath(queue)).click(`.message:contains("twin") a:contains("Delete")`).
			want(http.StatusOK, "Delete 1 message?", "cannot be brought back")

		first, doubleClick := preview.submit(), preview.submit()
		first.finished("done")
		reload := preview.submit()

		if doubleClick.path != first.path || reload.path != first.path {
			t.Errorf("one confirmation led to %s, %s and %s", first.path, doubleClick.path, reload.path)
		}
		env.WantBodiesInAnyOrder(queue, "twin", "other")
	})
}

func TestAnyNameWorksAsSourceAndDestination(t *testing.T) {
	t.Parallel()
	env, elsewhere := testenv.New(t), testenv.New(t)
	v := visit(t, env)
	vhost := elsewhere.Vhost + " a/b?&#%+é"
	env.API(http.MethodPut, "vhosts/"+url.PathEscape(vhost), struct{}{})
	t.Cleanup(func() { env.API(http.MethodDelete, "vhosts/"+url.PathEscape(vhost), nil) })
	env.API(http.MethodPut, "permissions/"+url.PathEscape(vhost)+"/"+env.User, map[string]string{"configure": ".*", "write": ".*", "read": ".*"})
	uri, err := amqp.ParseURI(env.AMQPURL)
	check(t, err)
	conn, err := amqp.DialConfig(uri.String(), amqp.Config{Vhost: vhost})
	check(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	check(t, err)
	names := []string{env.Vhost + " ?&=#%2F+/../ ", `<b>"queue:'</b>`, "очередь\\😀;"}
	for _, name := range names {
		_, err := channel.QueueDeclare(name, true, false, false, false, nil)
		check(t, err)
	}
	check(t, channel.Publish("", names[0], false, false, amqp.Publishing{Body: []byte("traveller")}))

	queue := v.get("/").submit("search", env.Vhost+" ?&").click("tbody a").until("traveller")
	for _, next := range names[1:] {
		choices := queue.submit("where", "size > 0").click(`a:contains("Move matches")`)
		choices.submit("to", choices.option(next)).submit().finished("done")
		queue = v.get("/queue?"+url.Values{"vhost": {vhost}, "name": {next}}.Encode()).want(http.StatusOK, "traveller")
	}
}

func TestThePickerReachesExchangesAndShowsRefusals(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, bound := env.Queue("a", "b", "c"), env.Queue()
	exchange := env.Exchange("direct", nil)
	env.Bind(bound, exchange, "parked", nil)
	v := visit(t, env)
	choices := v.get(v.queuePath(source)).click(`a:contains("Move all")`)
	if queues := texts(choices.Find("optgroup[label=Queues] option")); !slices.Equal(queues, []string{bound}) {
		t.Errorf("the picker offers %q, want neither the source nor the agent's own", queues)
	}
	to := choices.option(exchange + " (direct)")

	choices.submit().want(http.StatusBadRequest, "choose a destination")
	choices.submit("to", to, "limit", "none").want(http.StatusBadRequest, "limit must be a whole number")
	if choices.submit("to", to).want(http.StatusUnprocessableEntity, "unroutable").Find("button").Length() > 0 {
		t.Error("a failed preview can be confirmed")
	}
	preview := choices.submit("to", to, "key", "parked", "limit", "2").want(http.StatusOK, "Move 2 messages?", bound)
	preview.submit("rate", "fast").want(http.StatusBadRequest, "rate must be a number")
	mistyped := preview.submit("rate", "1000", "depth", "10", "canary", "1", "wait", "soon").want(http.StatusBadRequest, "not a duration")
	if rate := mistyped.one("[name=rate]").AttrOr("value", ""); rate != "1000" {
		t.Errorf("after a mistake in another field, the rate is %q", rate)
	}
	mistyped.submit("wait", "10 ms").finished("done")

	env.WantBodies(bound, "a", "b")
	env.WantBodies(source, "c")
}

func TestMessagesWithoutAnOriginNeedADestination(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, work := env.Queue("a"), env.Queue()
	v := visit(t, env)

	choices := v.get(v.queuePath(source)).click(`a:contains("Requeue all")`).
		want(http.StatusOK, "Nothing to requeue", "skipped: no origin").click(`a:contains("Change destination")`)
	choices.submit("to", choices.option(work)).submit().finished("done")

	env.WantBodies(work, "a")
}

func TestARunningJobShowsProgressAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, parked := env.Queue("a", "b", "c"), env.Queue()
	v := visit(t, env)
	choices := v.get(v.queuePath(source)).click(`a:contains("Move all")`)

	running := choices.submit("to", choices.option(parked)).submit("depth", "1").until("Sent1")
	running.one("noscript")
	running.submit().finished("cancelled")

	env.WantBodies(parked, "a")
	env.WaitDepth(source, 2)
}

func TestTheConsoleAddsNoRights(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	queue := env.Queue("secret")
	agenttest.Start(t, env)
	user := env.NewUser("", "^$", `^warrener\.control$`, "^$")
	v := enter(t, env, user.AMQPURL)

	v.get(v.queuePath(queue)).want(http.StatusForbidden, "forbidden", user.Name+"@")
	v.get("/preview?action=delete&all&name="+queue).want(http.StatusForbidden, "forbidden")
	v.send(http.MethodPost, "/confirm?action=delete&all&name="+queue, url.Values{"id": {"x"}}).want(http.StatusConflict, "nothing ran")

	env.WantBodies(queue, "secret")
}
