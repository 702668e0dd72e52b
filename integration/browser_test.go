package integration

import (
	"bufio"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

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
	ctx, stop := context.WithTimeout(context.Background(), 3*testenv.Patience)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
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

// link is the address of the first link that the selector finds and whose text holds label.
func (b browser) link(selector, label string) string {
	b.t.Helper()
	return b.read(fmt.Sprintf(`[...document.querySelectorAll(%q)].find(a => a.textContent.includes(%q)).href`, selector, label))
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
		shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState == "complete" ? document.body.innerText : ""`))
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

func TestRequeueByKeyboardWithoutAnAgentInChromium(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	work, errors := env.Queue(), env.Vhost+"_error"
	env.Declare(errors, nil)
	env.Publish("", errors, failedIn(work, "timeout", "a"), failedIn(work, "no stock", "b"), failedIn(work, "timeout", "c"))
	b := openBrowser(t, env)
	if address := b.read("location.href"); strings.Contains(address, "token") {
		t.Errorf("the token stays in the address %s", address)
	}

	b.press("Search queues", errors+kb.Enter)
	testenv.Eventually(t, "the search has loaded", func() bool {
		found, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && location.search != ""`))
		return found
	})
	b.press(errors, kb.Enter)
	b.await("Summary")
	b.press("Requeue group: timeout", kb.Enter)
	b.await("Requeue 2 messages?")
	b.press("Pacing", kb.Enter)
	b.press("Wait while a destination holds", "1")
	b.press("Requeue 2 messages", kb.Enter)

	b.await("Cancel job")
	b.tabTo("Cancel job")
	if strings.Contains(b.read("document.body.innerText"), "out of date") {
		t.Error("a live page says that it is out of date")
	}
	before := b.read(`live.innerText`)
	testenv.Eventually(t, "the progress is refreshed", func() bool { return b.read(`live.innerText`) != before })
	if name := b.read(focused); name != "Cancel job" {
		t.Errorf("a refresh moved the focus to %q", name)
	}
	env.WaitDepth(work, 1)
	if _, taken, err := env.Channel().Get(work, true); !taken {
		t.Fatalf("nothing was requeued: %v", err)
	}
	b.await("Read the queue")
	job := b.read("location.href")

	env.Publish("", errors, failedIn(work, "timeout", "late"))
	b.read("history.back()")
	b.await("Requeue 2 messages?")
	b.read(`document.querySelector("button.primary").click()`)
	b.await("Read the queue")
	if again := b.read("location.href"); again != job {
		t.Errorf("Back and the button led to %s, not to the first job %s", again, job)
	}
	env.WantBodies(work, "c")
	env.WantBodies(errors, "b", "late")
}

func TestMarkupStaysTextAndPagesFitAPhoneInChromium(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	markup := `</pre></title>"><img class=planted src=x><script class=planted></script>` + strings.Repeat("W", 100)
	source, work := env.Vhost+markup, "work"+markup
	env.Declare(source, nil)
	env.Declare(work, nil)
	message := failedIn(work, markup, markup)
	message.MessageId, message.Headers[markup] = markup, markup
	env.Publish("", source, message, message)
	agenttest.Start(t, env)
	b := openBrowser(t, env)
	queue := "/queue?" + url.Values{"vhost": {env.Vhost}, "name": {source}}.Encode()
	b.open(queue)
	move, requeue := b.link(".group a", "Move"), b.link(".group a", "Requeue")
	b.open(b.link(".message a", "Requeue"))
	b.press("Requeue 1 message", kb.Enter)
	b.await("All jobs")
	job := b.read("location.href")

	backgrounds := map[string]bool{}
	for i, path := range []string{
		"/?search=" + env.Vhost, queue, queue + "&where=" + url.QueryEscape(markup), job, "/jobs", move, requeue,
	} {
		b.emulate(360, 740, []string{"light", "dark"}[i%2])
		b.open(path)
		backgrounds[b.read(`getComputedStyle(document.body).backgroundColor`)] = true
		got := b.read(fmt.Sprintf(`[document.body.innerText.includes(%q), document.querySelectorAll(".planted").length,
			document.documentElement.scrollWidth - document.documentElement.clientWidth]`, markup))
		if got != "true,0,0" {
			t.Errorf("%s: markup shown as text, elements planted, pixels of overflow = %s", path, got)
		}
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark give the backgrounds %v", backgrounds)
	}
}
