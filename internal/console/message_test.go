package console_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

func TestAMessageIsShownInFull(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	trace := "java.lang.IllegalStateException: no stock" + strings.Repeat("\n\tat shop.Orders.place(Orders.java:42)", 200)
	long := strings.Repeat("é", 500_000)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(`{"note":"` + long + `","last":true}`))
	check(t, err)
	check(t, packer.Close())
	route := env.DeadLetters(amqp.Publishing{
		MessageId: "order-7", Headers: amqp.Table{"sequence": int64(9007199254740993), "x-trace": trace},
		Body: []byte(`{"id":12345678901234567890123,"a":[1.10]}`),
	}, amqp.Publishing{Body: []byte{0xff, 0xfe, 'h', 'i'}}, amqp.Publishing{ContentEncoding: "gzip", Body: packed.Bytes()})
	v := visit(t, env)

	first := v.get(v.queuePath(route.DLQ)).follow("order-7").want(http.StatusOK, "1 of 3", "sequence 9007199254740993",
		"A consumer rejected it in "+route.Work, "via exchange "+route.Exchange+" · key "+route.Key)
	if body := first.one("#body pre").Text(); body != "{\n  \"id\": 12345678901234567890123,\n  \"a\": [\n    1.10\n  ]\n}" {
		t.Errorf("the body is shown as %s", body)
	}
	if shown := first.one(".trace pre.lines").Text(); shown != trace {
		t.Errorf("the trace is shown as %s", shown)
	}
	last := first.follow("Next").want(http.StatusOK, "ff fe 68 69").follow("Next").want(http.StatusOK, "decoded from gzip")
	if body := last.one("#body pre").Text(); body != "{\n  \"note\": \""+long+"\",\n  \"last\": true\n}" {
		t.Errorf("%d bytes of the decoded body are shown", len(body))
	}
	if stored := last.follow("Download as stored"); stored.source != packed.String() {
		t.Errorf("the download has %d bytes, and the body %d", len(stored.source), packed.Len())
	}
	if text := last.follow("Download as text").source; !strings.HasSuffix(text, long+`","last":true}`) {
		t.Errorf("the text's download has %d bytes", len(text))
	}
}

func TestAClickOnAFieldFiltersOrGroupsByItAndItsValueStaysText(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	const name, awkward = `x-"te]nant`, `a" || true || "\ //`
	queue := env.Queue(`{"n":0}`)
	for _, tenant := range []string{awkward, "plain", awkward} {
		body, err := json.Marshal(map[string]string{"city": tenant})
		check(t, err)
		env.Publish("", queue, amqp.Publishing{MessageId: tenant, Headers: amqp.Table{name: tenant}, Body: body})
	}
	v := visit(t, env)
	message := v.get(v.queuePath(queue)).follow(awkward)

	for _, section := range []string{"Body fields", "Headers"} {
		fields := `section:has(h2:contains("` + section + `")) `
		message.click(fields+"dd a").want(http.StatusOK, "2 of 4 messages", ": "+awkward).click(".chip").want(http.StatusOK, "1 to 4 of 4")
		grouped := message.click(fields + "dt a")
		if counts := grouped.words(".group .number"); counts != "211" {
			t.Errorf("%s: the groups count %s", section, counts)
		}
		grouped.follow("(not set)").wantListed(`{"n":0}`)
	}
}

func TestOddMessagesStayShortAndVisible(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	unseen := "a\u202eb\x1b[2J\x00\u2066"
	odd := failedIn("work"+unseen, unseen, unseen)
	odd.MessageId, odd.Headers[unseen], odd.Headers["x-death"] = unseen+"\xff", unseen, []any{"no table"}
	queue, deep := env.Queue(), strings.Repeat("[", 5000)+strings.Repeat("]", 5000)
	env.Publish("", queue, append([]amqp.Publishing{odd}, testenv.Messages(deep, "")...)...)
	v := visit(t, env)

	list := v.get(v.queuePath(queue)).want(http.StatusOK, `a\u202eb\x1b[2J\x00\u2066\xff`)
	message := list.click(".message a").want(http.StatusOK, "no table")
	message.follow("Next").want(http.StatusOK, deep).follow("Next").want(http.StatusOK, "Empty")

	for _, shown := range []*page{list, message, list.click(".cause"), message.click("dd a"), message.follow("Delete…")} {
		if strings.ContainsAny(shown.words("body"), "\u202e\x1b\u2066") {
			t.Errorf("a control character reached %s", shown.path)
		}
	}
}

func TestMessagesThatDifferOnlyInAnAMQP10FieldAreToldApart(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	if env.Major() < 4 {
		return // Older brokers do not speak AMQP 1.0 by themselves.
	}
	const awkward = `<b>"paid"</b>`
	kept, picked := testenv.AMQP10Message(1), testenv.AMQP10Message(1)
	picked.Properties.Subject = new(awkward)
	source, destination := env.Queue(), env.Queue()
	env.PublishAMQP10(source, kept, picked)
	v := visit(t, env)

	v.get(v.queuePath(source)).click(".message a").follow("Next").want(http.StatusOK, "AMQP 1.0").
		follow(awkward).want(http.StatusOK, "1 of 2 messages").
		follow("Move…").submit("to_queue", destination).submit().finished("done")

	for queue, want := range map[string]string{source: *kept.Properties.Subject, destination: awkward} {
		env.WaitDepth(queue, 1)
		if got := *env.TakeAMQP10(queue, 1, false)[0].Properties.Subject; got != want {
			t.Errorf("the subject in %s is %q, not %q", queue, got, want)
		}
	}
}

func TestADownloadIsAnExportOfWhatIsSelected(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.Declare(`a "b"/c`, nil)
	env.Publish("", `a "b"/c`, testenv.Messages("red 1", "blue 2", "red 3")...)
	v := visit(t, env)
	all := v.get(v.queuePath(`a "b"/c`))

	for want, file := range map[string]*page{
		"red 1,red 3": all.submit("q", "red").follow("Download"),
		"blue 2":      all.press("Download", all.ticks("blue")...),
		"red 1":       all.click(".message a").follow("Download"),
	} {
		var bodies []string
		for line := range strings.Lines(file.source) {
			var m struct {
				Version int `json:"warrener_export"`
				Body    string
			}
			check(t, json.Unmarshal([]byte(line), &m))
			if m.Version == 1 {
				bodies = append(bodies, m.Body)
			}
		}
		got := strings.Join(bodies, ",")
		if name := file.header.Get("Content-Disposition"); got != want || name != "attachment; filename=a_b_c.ndjson" {
			t.Errorf("got %q as %s, want %q", got, name, want)
		}
	}
	all.press("Download").want(http.StatusBadRequest, "No message is ticked")
}
