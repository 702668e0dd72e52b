package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// start has another client start a job, and opens its page.
func (v *visitor) start(method *protocol.Spec, queue string, request any) *page {
	v.t.Helper()
	reply, err := dial(v.t, v.env.AMQPURL).Send(v.t.Context(), method, queue, protocol.WithRun(request, func(run *protocol.Run) { run.Wait = new(false) }))
	check(v.t, err)
	var started protocol.Accepted
	check(v.t, reply.Decode(&started))
	return v.get("/job?id=" + started.Job)
}

var everyMessage = protocol.Selection{All: true}

func TestARunningJobSaysWhatItWaitsForAndGuessesNoEnd(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	var tenMinutes protocol.Duration
	check(t, tenMinutes.UnmarshalText([]byte("10m")))
	for waiting, test := range map[string]struct {
		pacing  protocol.Pacing
		setting string
	}{
		"to see whether the trial of 1 message fails again": {protocol.Pacing{Canary: &protocol.Canary{Count: 1, Wait: tenMinutes}, Rate: 50}, "with 10m to fail again"},
		"for consumers to drain the destination":            {protocol.Pacing{MaxDestinationDepth: 1}, "fewer than 1 message"},
	} {
		move := protocol.MoveRequest{Selection: everyMessage, ToQueue: env.Queue(), Pacing: test.pacing}
		job := v.start(protocol.MessagesMove.Spec, env.Queue("a", "b", "c"), move).until(waiting).want(http.StatusOK, test.setting)
		if progress := job.words(".bar + p"); progress != "33%" {
			t.Errorf("waiting %s, the progress is %q", waiting, progress)
		}
		if ended := job.press("Cancel").finished("cancelled"); ended.Find("#waiting").Length() > 0 {
			t.Errorf("a job that has ended still waits %s", waiting)
		}
	}
}

func TestADeleteIsFoundLookedIntoAndUndone(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	const markup = "<script>two</script>"
	queue := env.Queue("one", markup, "three")
	deleted := v.start(protocol.MessagesDelete.Spec, queue,
		protocol.DeleteRequest{Selection: protocol.Selection{Limit: 2}, Run: protocol.Run{Reason: "<b>test</b> orders"}}).finished("done")
	if left := deleted.want(http.StatusOK, "<b>test</b> orders", "can be brought back until").words("#remaining dd"); left != "1" {
		t.Errorf("%q messages are said to be left", left)
	}
	if listed := texts(v.queues().Find("tbody a")); !slices.Equal(listed, []string{queue}) {
		t.Errorf("the vhost's queues are %q", listed)
	}

	trash := v.get("/trash").click(`.entry:contains("`+env.Vhost+`") a`).want(http.StatusOK, "2 messages in the trash")
	if found := texts(trash.submit("q", "TWO").Find(".trashed pre")); !slices.Equal(found, []string{markup}) {
		t.Errorf("a search of the trash found %q", found)
	}
	if mistake := trash.submit("q", "body.id ==").wantFailure(protocol.CodeBadFilter); mistake.value("q") != "body.id ==" {
		t.Errorf("the box now holds %q", mistake.value("q"))
	}

	undone := deleted.press("Undo").finished("done").want(http.StatusOK, "Undo · "+queue)
	env.WantBodies(queue, "three", "one", markup)
	if again := undone.follow("the job that removed these messages").want(http.StatusOK, "Since then"); again.Find("#undo").Length() > 0 {
		t.Error("a job that has been undone still offers that")
	}
	v.get(trash.path).wantFailure(protocol.CodeJobNotFound, "put back")
}

func TestEmptyingTheTrashAsksFirst(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	queue := env.Queue("a", "b")
	deleted := v.start(protocol.MessagesDelete.Spec, queue, protocol.DeleteRequest{Selection: everyMessage}).finished("done")

	question := deleted.follow("See them in the trash").follow("Empty…").want(http.StatusOK, "Delete 2 messages for good?")
	deleted.follow("See them in the trash").want(http.StatusOK, "2 messages")
	question.press("Delete for good", "reason", "personal data").finished("done").want(http.StatusOK, "personal data")

	deleted.press("Undo").until("All jobs")
	env.WantBodies(queue)
}

func TestJobsAreFilteredAndAMistakeKeepsTheForm(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	first, second, parked := env.Queue("a"), env.Queue("b"), env.Queue()
	moved := v.start(protocol.MessagesMove.Spec, first, protocol.MoveRequest{Selection: everyMessage, ToQueue: parked}).finished("done")
	v.start(protocol.MessagesCopy.Spec, second, protocol.MoveRequest{Selection: everyMessage, ToQueue: parked}).finished("done")
	moved.press("Undo").finished("done")
	env.WantBodies(first, "a")

	jobs := v.get("/jobs")
	for filters, want := range map[[4]string][]string{
		{"queue", " " + first, "since", "1h"}:  {"Undo · " + first, "Move · " + first},
		{"queue", second, "caller", "guest"}:   {"Copy · " + second},
		{"queue", second, "state", "failed"}:   {},
		{"caller", "nobody", "until", "today"}: {},
		{"caller", "guest", "until", "1h ago"}: {},
	} {
		if got := texts(jobs.submit(filters[:]...).want(http.StatusOK).Find("tbody a")); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", filters, got, want)
		}
	}
	mistake := jobs.submit("queue", first, "since", "soonish").wantFailure(protocol.CodeBadRequest, "Since must be a time")
	if mistake.value("queue") != first || mistake.value("since") != "soonish" {
		t.Errorf("the form lost its values: %s", mistake.source)
	}
	v.get("/job?id=" + url.QueryEscape("no such job")).wantFailure(protocol.CodeJobNotFound)
}
