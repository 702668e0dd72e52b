package console_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/console"
	"github.com/warrener/warrener/internal/doctor"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// visitor uses a console as a browser without JavaScript would.
type visitor struct {
	t        *testing.T
	env      *testenv.Env
	entrance *url.URL
	http     *http.Client
}

// visit starts an agent and a console, and enters it.
func visit(t *testing.T, env *testenv.Env) *visitor {
	t.Helper()
	agenttest.Start(t, env)
	return enter(t, env, env.AMQPURL)
}

// enter starts a console that logs in with amqpURL.
func enter(t *testing.T, env *testenv.Env, amqpURL string) *visitor {
	t.Helper()
	connected := dial(t, amqpURL)
	site, err := doctor.Open(client.Config{URL: amqpURL, ManagementURL: env.ManagementURL})
	check(t, err)
	ctx, stop := context.WithCancel(context.Background())
	ready := make(chan string, 1)
	go func() {
		defer close(ready)
		if err := console.Run(ctx, connected, site, "127.0.0.1:0", func(address string) { ready <- address }); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-ready
	})
	entrance, err := url.Parse(<-ready)
	check(t, err)
	jar, err := cookiejar.New(nil)
	check(t, err)
	v := &visitor{t, env, entrance, &http.Client{Jar: jar}}
	v.get("/jobs?" + entrance.RawQuery)
	return v
}

func dial(t *testing.T, amqpURL string) *client.Client {
	t.Helper()
	connected, err := client.Dial(t.Context(), client.Config{URL: amqpURL, Codec: protocol.Msgpack})
	check(t, err)
	t.Cleanup(connected.Close)
	return connected
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (v *visitor) address(path string) string { return "http://" + v.entrance.Host + path }

func (v *visitor) queuePath(name string) string {
	return "/queue?" + url.Values{"vhost": {v.env.Vhost}, "name": {name}}.Encode()
}

func (v *visitor) get(path string) *page { return v.send(http.MethodGet, path, nil) }

// queues lists those of the test's vhost. The whole list would have the console examine every other test's vhost too.
func (v *visitor) queues() *page { return v.get("/?search=" + v.env.Vhost) }

// send makes a request with extra headers, given as names and values in turn.
func (v *visitor) send(method, path string, form url.Values, headers ...string) *page {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.address(path), strings.NewReader(form.Encode()))
	check(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := v.http.Do(request)
	check(v.t, err)
	defer response.Body.Close()
	source, err := io.ReadAll(response.Body)
	check(v.t, err)
	document, err := goquery.NewDocumentFromReader(bytes.NewReader(source))
	check(v.t, err)
	got := &page{v, document, response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(source)}
	if document.Find("[data-reading]").Length() > 0 && response.Request.URL.Path == "/queue" { // a progress bar, which reloads itself
		return v.get(got.path)
	}
	return got
}

// watchCommands returns a function that lists the messages.* commands sent since its last call.
func (v *visitor) watchCommands() func() []string {
	spy := v.env.QueueWith(amqp.Table{"x-queue-type": testenv.Classic})
	v.env.Bind(spy, protocol.DefaultNames.Control(), "#", nil)
	return func() (methods []string) {
		for _, command := range v.env.Drain(spy) {
			if strings.HasPrefix(command.Type, "messages.") {
				methods = append(methods, command.Type)
			}
		}
		return methods
	}
}

type page struct {
	*visitor
	*goquery.Document
	status int
	header http.Header
	path   string
	source string
}

// words is the text of what selector finds, with single spaces.
func (p *page) words(selector string) string {
	return strings.Join(strings.Fields(p.Find(selector).Text()), " ")
}

func (p *page) want(status int, texts ...string) *page {
	p.t.Helper()
	shown := p.words("body")
	if p.status != status {
		p.t.Fatalf("%s: status %d, want %d: %s", p.path, p.status, status, shown)
	}
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			p.t.Fatalf("%s does not say %q: %s", p.path, text, shown)
		}
	}
	return p
}

func (p *page) one(selector string) *goquery.Selection {
	p.t.Helper()
	found := p.Find(selector).First()
	if found.Length() == 0 {
		p.t.Fatalf("%s has no %s: %s", p.path, selector, p.words("body"))
	}
	return found
}

func (p *page) click(selector string) *page {
	p.t.Helper()
	return p.get(p.one(selector).AttrOr("href", ""))
}

// follow opens the link whose text is exactly this.
func (p *page) follow(label string) *page {
	p.t.Helper()
	link := p.Find("a").FilterFunction(func(_ int, a *goquery.Selection) bool { return a.Text() == label })
	if link.Length() == 0 {
		p.t.Fatalf("%s has no link %q: %s", p.path, label, p.words("body"))
	}
	return p.get(link.AttrOr("href", ""))
}

// submit is Enter in the form of the first typed field, or else in the page's first form. Fields are names and values in turn.
func (p *page) submit(typed ...string) *page {
	p.t.Helper()
	form := "form"
	if len(typed) > 0 {
		form = "form:has([name=" + typed[0] + "]:not([type=hidden]))"
	}
	return p.submitWith(p.one(form+" button"), typed)
}

// press sends the form of the button with this label.
func (p *page) press(label string, typed ...string) *page {
	p.t.Helper()
	return p.submitWith(p.one(`button:contains("`+label+`")`), typed)
}

func (p *page) submitWith(button *goquery.Selection, typed []string) *page {
	p.t.Helper()
	form, fields := button.Closest("form"), url.Values{}
	for _, input := range form.Find("input:not([type=radio], [type=checkbox]), input[checked]").AddSelection(button.Filter("[name]")).EachIter() {
		fields.Add(input.AttrOr("name", ""), input.AttrOr("value", ""))
	}
	for _, area := range form.Find("textarea").EachIter() {
		fields.Set(area.AttrOr("name", ""), strings.ReplaceAll(area.Text(), "\n", "\r\n"))
	}
	filled := url.Values{}
	for i := 0; i < len(typed); i += 2 {
		p.one("form [name=" + typed[i] + "]")
		filled.Add(typed[i], typed[i+1])
	}
	maps.Copy(fields, filled)
	action, _, _ := strings.Cut(button.AttrOr("formaction", form.AttrOr("action", "")), "#")
	if form.AttrOr("method", "") == "post" {
		return p.send(http.MethodPost, action, fields, "Origin", p.address(""))
	}
	return p.get(action + "?" + fields.Encode())
}

// value is what a field of the page holds.
func (p *page) value(name string) string {
	p.t.Helper()
	field := p.one("[name=" + name + "]:not([type=hidden])")
	return field.AttrOr("value", field.Text())
}

// wantFailure checks the page's status and the code of the failure that it shows.
func (p *page) wantFailure(code protocol.Code, texts ...string) *page {
	p.t.Helper()
	if got := p.one("#failure").AttrOr("data-code", ""); got != string(code) {
		p.t.Fatalf("%s fails with %q, want %q: %s", p.path, got, code, p.words("main"))
	}
	return p.want(code.Status(), texts...)
}

func texts(selection *goquery.Selection) []string {
	return selection.Map(func(_ int, s *goquery.Selection) string { return s.Text() })
}

// until reloads the page until it says text.
func (p *page) until(text string) *page {
	p.t.Helper()
	testenv.Eventually(p.t, p.path+" says "+text, func() bool {
		p = p.get(p.path)
		return strings.Contains(p.words("title, body"), text)
	})
	return p
}

// finished waits for the end of a job's page, which must be in this state.
func (p *page) finished(state string) *page {
	p.t.Helper()
	p = p.want(http.StatusOK).until("All jobs")
	if got := p.words(".badge"); got != state {
		p.t.Fatalf("the job is %q, want %q: %s", got, state, p.words("main"))
	}
	return p
}

// failedIn is a message as NServiceBus leaves it in an error queue.
func failedIn(queue, failure, body string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent, Headers: amqp.Table{
		"NServiceBus.FailedQ": queue, "NServiceBus.ExceptionInfo.Message": failure,
	}}
}
