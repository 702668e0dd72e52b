package integration

import (
	"bufio"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

// browser is a tab of a headless Chromium.
type browser struct {
	t       *testing.T
	ctx     context.Context
	console *url.URL
}

// startConsole runs the real binary's console, and returns the address that it prints.
func startConsole(t *testing.T, env *testenv.Env) *url.URL {
	t.Helper()
	console := shell(t, env, "exec warrener console --listen 127.0.0.1:0")
	console.Stderr = t.Output()
	printed := must(console.StdoutPipe())(t)
	check(t, console.Start())
	t.Cleanup(func() { _ = console.Wait() }) // The test's context has killed it by then.
	line := must(bufio.NewReader(printed).ReadString('\n'))(t)
	return must(url.Parse(strings.TrimSpace(line)))(t)
}

// openBrowser enters a new console.
func openBrowser(t *testing.T, env *testenv.Env) browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	check(t, err)
	ctx, stop := context.WithTimeout(context.Background(), 5*testenv.Patience)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*testenv.Patience), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := browser{t, ctx, startConsole(t, env)}
	b.open(b.console.String())
	return b
}

// open loads an address, which may be relative to the console's.
func (b browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(must(b.console.Parse(address))(b.t).String()))
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b browser) read(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	check(b.t, err)
	return value
}

// await waits until the page has loaded and says text. A question that is put during a navigation fails, and is put again.
func (b browser) await(text string) {
	b.t.Helper()
	testenv.Eventually(b.t, "the page says "+text, func() bool {
		shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState == "complete" && !window.left ? document.body.innerText : ""`))
		return strings.Contains(shown, text)
	})
}

const focused = `document.activeElement.ariaLabel ?? (document.activeElement.labels?.[0] ?? document.activeElement).innerText`

// tabTo presses Tab until the focus is on the control whose name starts with label.
func (b browser) tabTo(label string) {
	b.t.Helper()
	for range 50 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if strings.HasPrefix(b.read(focused), label) {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %q", label)
}

func (b browser) press(label, keys string) {
	b.t.Helper()
	b.tabTo(label)
	b.do(chromedp.KeyEvent(keys))
}

func (b browser) emulate(width, height int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(b.t, err)
}

// click presses the first link or button that the selector finds and whose text holds label, and waits until the next page says text.
func (b browser) click(selector, label, text string) {
	b.t.Helper()
	b.read(fmt.Sprintf(`(window.left = true, onpageshow = () => window.left = false,
		[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q)).click())`, selector, label))
	b.await(text)
}

// all is the text of each element that the selector finds, sorted.
func (b browser) all(selector string) []string {
	b.t.Helper()
	texts := strings.Fields(b.read(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join(" ")`, selector)))
	slices.Sort(texts)
	return texts
}

func order(id, queue, failure string) amqp.Publishing {
	m := failedIn(queue, failure, "the same body")
	m.MessageId = id
	return m
}

func drainIDs(env *testenv.Env, queue string) (ids []string) {
	for _, m := range env.Drain(queue) {
		ids = append(ids, m.MessageId)
	}
	slices.Sort(ids)
	return ids
}

func TestAnIncidentByKeyboardTakesOnlyThePreviewedMessagesInChromium(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	b := openBrowser(t, env)
	if address := b.read("location.href"); strings.Contains(address, "token") {
		t.Errorf("the token stays in the address %s", address)
	}
	const previewed, jobDone = ".listed code:first-child", "All jobs"
	for _, kind := range []string{testenv.Classic, testenv.Quorum} {
		work, errors := env.Queue(), env.QueueWith(amqp.Table{amqp.QueueTypeArg: kind})
		env.Publish("", errors, order("a", work, "timeout"), order("b", work, "no stock"), order("c", work, "timeout"),
			order("d", work, "no stock"), order("e", work, "no stock"))
		b.open("/queue?name=" + errors)
		b.await("Group by")
		env.Publish("", errors, order("early", work, "timeout"))

		// The library types a character even if its key was intercepted.
		b.do(chromedp.KeyEvent("/" + kb.Backspace + "TIMEOUT" + kb.Enter))
		b.await("2 of 5 messages")
		b.press("Requeue group: timeout", kb.Enter)
		b.await("Requeue 2 messages?")
		env.Publish("", errors, order("late", work, "timeout"))
		wantEqual(t, "previewed", b.all(previewed), []string{"a", "c"})
		b.press("Requeue 2 messages", kb.Enter)
		b.await(jobDone)
		job := b.read("location.href")
		b.read("history.back()")
		b.await("Requeue 2 messages?")
		b.click("button", "Requeue 2 messages", jobDone)
		wantEqual(t, "the job after Back and the button", b.read("location.href"), job)
		wantEqual(t, "requeued", drainIDs(env, work), []string{"a", "c"})

		b.open("/queue?name=" + errors)
		b.await("1 to 3 of 3")
		b.press("Tick all", " ")
		b.press("Tick d", " ")
		b.click("button", "Delete", "Delete 2 messages?")
		wantEqual(t, "previewed", b.all(previewed), []string{"b", "e"})
		b.press("Delete 2 messages", kb.Enter)
		b.await(jobDone)
		wantEqual(t, "left", drainIDs(env, errors), []string{"d", "early", "late"})
	}
}

func TestMarkupStaysTextAndPagesFitAPhoneInChromium(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	markup := `</pre></title></textarea>"><img class=planted src=x><script class=planted></script>` + strings.Repeat("W", 100)
	source, work := env.Vhost+markup, "work"+markup
	env.Declare(source, nil)
	env.Declare(work, nil)
	message := failedIn(work, markup, markup)
	message.MessageId, message.Timestamp, message.Headers[markup] = markup, time.Now(), markup+"\n\tat "+markup
	env.Publish("", source, message, message)
	agenttest.Start(t, env)
	b := openBrowser(t, env)
	backgrounds, pages := map[string]bool{}, 0
	inspect := func() {
		t.Helper()
		pages++
		b.emulate(360, 740, []string{"light", "dark"}[pages%2])
		backgrounds[b.read(`getComputedStyle(document.body).backgroundColor`)] = true
		got := b.read(fmt.Sprintf(`[document.body.innerText.includes(%q), document.querySelectorAll(".planted").length,
			document.documentElement.scrollWidth - document.documentElement.clientWidth]`, markup))
		if got != "true,0,0" {
			t.Errorf("%s: markup shown as text, elements planted, pixels of overflow = %s", b.read("location.pathname"), got)
		}
	}

	b.open("/?search=" + env.Vhost)
	inspect()
	b.open("/queue?" + url.Values{"vhost": {env.Vhost}, "name": {source}, "q": {markup}}.Encode())
	b.await("Group by")
	inspect()
	for _, step := range [][3]string{
		{".message a", "", "Headers"}, {"a", "Edit and retry", "Send to"}, {"button.primary", "", "Requeue 1 message?"},
		{"button.primary", "", "All jobs"}, {"nav a", "Jobs", "Requeue"},
	} {
		b.click(step[0], step[1], step[2])
		inspect()
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark give the backgrounds %v", backgrounds)
	}
}
