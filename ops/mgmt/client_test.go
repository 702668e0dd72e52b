package mgmt_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestTheURLGivesPrefixAndLogin(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, user, " ", password, " ", r.URL.EscapedPath())
	})
	for setting, want := range map[string]string{
		url:                   "agent amqp-secret /api/queues/%2F",
		" " + url + "/api/\n": "agent amqp-secret /api/queues/%2F",
		strings.Replace(url, "//", "//ops:a,b%2Fc@", 1) + "/rabbit/": "ops a,b/c /rabbit/api/queues/%2F",
	} {
		got, err := connect(t, mgmt.Settings{ManagementURL: setting}).Do(t.Context(), http.MethodGet, mgmt.Path("queues", "/"), nil, 100)
		if err != nil || string(got.Body) != want {
			t.Errorf("%q: got %q, %v; want %q", setting, got.Body, err, want)
		}
	}
}

func TestABadURLIsNamedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	dialer, _ := broker.Settings{}.Dialer()
	for _, url := range []string{"u:secret@host", "http://u:secret%@host", "http://u:1/secret@host", "http://u:1#secret@host", "amqp://u:secret@host"} {
		_, err := mgmt.New(mgmt.Settings{ManagementURL: url}, dialer)
		if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "WARRENER_MANAGEMENT_URL") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAReadFailsOverButAChangeIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	var served atomic.Int32
	urls := serve(t, hangUp) + ", " + serve(t, func(http.ResponseWriter, *http.Request) { served.Add(1) })

	_, err := connect(t, mgmt.Settings{ManagementURL: urls}).Do(t.Context(), http.MethodPost, "/x", nil, 100)
	wantCode(t, err, protocol.CodeManagementUnavailable)
	if _, err := connect(t, mgmt.Settings{ManagementURL: urls}).Do(t.Context(), http.MethodGet, "/x", nil, 100); err != nil || served.Load() != 1 {
		t.Errorf("the second node served %d requests (%v), want only the GET", served.Load(), err)
	}
}

func TestOnlyAReadIsRepeatedAfterAServerError(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodDelete: http.StatusInternalServerError} {
		var requests atomic.Int32
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		if got, err := connect(t, mgmt.Settings{ManagementURL: url}).Do(t.Context(), method, "/x", nil, 100); err != nil || got.Status != want {
			t.Errorf("%s: got %d, %v", method, got.Status, err)
		}
	}
}

func TestASilentAPIGivesAnErrorWithoutThePassword(t *testing.T) {
	t.Parallel()
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	client := connect(t, mgmt.Settings{ManagementURL: strings.Replace(url, "//", "//u:secret@", 1), ManagementTimeout: 50 * time.Millisecond})
	_, err := client.Queue(t.Context(), "/", "q")
	wantCode(t, err, protocol.CodeManagementUnavailable)
	if strings.Contains(fmt.Sprint(err), "secret") {
		t.Error(err)
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	url := serve(t, http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP)
	if got, err := connect(t, mgmt.Settings{ManagementURL: url}).Do(t.Context(), http.MethodGet, "/x", nil, 1000); got.Status != http.StatusFound {
		t.Errorf("got %d, %v", got.Status, err)
	}
}

func TestCallersWhoAskAtOnceShareOneLookUp(t *testing.T) {
	t.Parallel()
	const callers = 50
	var requests atomic.Int32
	var asking, done sync.WaitGroup
	asking.Add(callers)
	client := connect(t, mgmt.Settings{ManagementURL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		asking.Wait()
		fmt.Fprint(w, "null")
	})})
	for range callers {
		done.Go(func() {
			asking.Done()
			if _, err := client.Account(t.Context(), "ann"); err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	if requests.Load() >= callers {
		t.Errorf("%d callers made %d requests", callers, requests.Load())
	}
}
