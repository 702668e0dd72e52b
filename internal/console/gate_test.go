package console_test

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/console"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestOnlyTheTokenOrItsCookieGetsIn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := enter(t, env, env.AMQPURL)
	stranger := &visitor{t, env, v.entrance, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}

	for _, path := range []string{"/", "/jobs", "/static/console.css", "/nowhere", "/?token=", "/?token=wrong"} {
		stranger.get(path).want(http.StatusUnauthorized)
	}
	stranger.send(http.MethodPost, "/confirm", nil).want(http.StatusUnauthorized)
	stranger.send(http.MethodGet, "/", nil, "Cookie", "warrener_"+v.entrance.Port()+"=wrong").want(http.StatusUnauthorized)
	other := enter(t, env, env.AMQPURL)
	stranger.get(other.entrance.RequestURI()).want(http.StatusUnauthorized)

	admitted := stranger.get("//jobs?limit=5&" + v.entrance.RawQuery).want(http.StatusSeeOther)
	if got := admitted.header.Get("Location"); got != "/jobs?limit=5" {
		t.Errorf("the token leads to %q, want the same page of this host without it", got)
	}
	cookie, err := http.ParseSetCookie(admitted.header.Get("Set-Cookie"))
	check(t, err)
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is not HttpOnly and SameSite=Strict: %v", cookie)
	}
	style := stranger.send(http.MethodGet, "/static/console.css", nil, "Cookie", cookie.Name+"="+cookie.Value).want(http.StatusOK)
	if policy := style.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the content policy is not strict: %s", policy)
	}
}

func TestOtherHostsAndOriginsChangeNothing(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	queue := env.Queue("a")
	preview := v.get(v.queuePath(queue)).click(`#actions .danger`)
	action := preview.one("form").AttrOr("action", "")
	form := url.Values{}
	commands := v.watchCommands()

	for _, header := range [][]string{
		{"Host", "console.example:" + v.entrance.Port()}, {"Host", "localhost.example"},
		{"Origin", "http://console.example"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"},
	} {
		v.send(http.MethodPost, action, form, header...).want(http.StatusForbidden)
		v.send(http.MethodGet, v.queuePath(queue), nil, header...).want(http.StatusForbidden)
	}
	v.get(action).want(http.StatusMethodNotAllowed)
	v.get("/cancel?id=x").want(http.StatusMethodNotAllowed)
	v.send(http.MethodPost, "/confirm", nil).want(http.StatusConflict, "nothing ran")

	if sent := commands(); sent != nil {
		t.Errorf("refused requests sent %v", sent)
	}
	env.WantBodies(queue, "a")
}

func TestAQueueIsReadOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	queue := env.Queue("a", "b")
	commands := v.watchCommands()

	opened := v.get(v.queuePath(queue)).want(http.StatusOK, "2 messages")
	if sent := commands(); !slices.Equal(sent, []string{"messages.export"}) {
		t.Errorf("opening the queue sent %v", sent)
	}

	unopened := env.Queue("c")
	v.queues().want(http.StatusOK)
	v.get("/status?name=" + unopened).want(http.StatusOK)
	opened.follow("Move…").want(http.StatusOK)
	for _, path := range []string{v.queuePath(unopened), opened.one("#actions .danger").AttrOr("href", "")} {
		v.send(http.MethodHead, path, nil).want(http.StatusForbidden)
		v.send(http.MethodGet, path, nil, "Sec-Purpose", "prefetch;prerender").want(http.StatusForbidden)
		v.send(http.MethodGet, path, nil, "Purpose", "prefetch").want(http.StatusForbidden)
	}
	if sent := commands(); sent != nil {
		t.Errorf("nobody asked, and the console sent %v", sent)
	}
}

func TestATakenAddressIsRefusedWithAHint(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	taken := enter(t, env, env.AMQPURL).entrance.Host

	err := console.Run(t.Context(), dial(t, env.AMQPURL), nil, taken, func(string) { t.Error("it is ready") })

	if failure := protocol.AsError(err); !strings.Contains(failure.Message, taken) || !strings.Contains(failure.Hint, "--listen") {
		t.Errorf("got %+v", failure)
	}
}

func TestARefusalIsAPageThatLeadsOn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := enter(t, env, env.AMQPURL)
	v.get("/nowhere").want(http.StatusNotFound, "No such page").one(`a[href="/"]`)

	jar, err := cookiejar.New(nil)
	check(t, err)
	restarted := (&visitor{t, env, v.entrance, &http.Client{Jar: jar}}).get("/job?id=7&token=old").want(http.StatusUnauthorized, "new at each start")
	sum := sha256.Sum256([]byte(restarted.one("style").Text()))
	if policy := restarted.header.Get("Content-Security-Policy"); !strings.Contains(policy, base64.StdEncoding.EncodeToString(sum[:])) {
		t.Errorf("the policy does not allow the page's style: %s", policy)
	}
	if strings.Contains(restarted.source, v.entrance.Query().Get("token")) || strings.Contains(restarted.source, "guest@") {
		t.Error("the refusal gives the token or the login away")
	}
	if back := restarted.submit("token", " "+v.entrance.String()+" "); back.path != "/job?id=7" || back.status == http.StatusUnauthorized {
		t.Errorf("the pasted address led to %s with status %d", back.path, back.status)
	}
}
