package agent_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestLookStopsWhenItsCallerHasGoneAndAJobGoesOn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	// A look lasts for as long as the management API withholds the settings of a queue with this name.
	const slow = "slow"
	api, answer := withholding(t, env.ManagementURL, "/"+slow)
	a := agenttest.Start(t, env, func(config *agent.Config) { config.ManagementURL, config.ManagementTimeout = api, 2*testenv.Patience })
	begin := func(inbox, progress string) (*caller, string) {
		c, queue := newCaller(t, env.AMQPURL, inbox), env.Name(slow)
		env.Declare(queue, nil)
		return c, c.send("messages.summary", queue, `{"progress":`+progress+"}")
	}
	owner, destination := newCaller(t, env.AMQPURL, directReply), env.Queue()
	_, job := owner.slowMove(env.Queue("a", "b"), destination)
	staying, patient := begin("", "true")
	leaving := []*caller{owner}
	for _, look := range []struct{ inbox, progress string }{{directReply, "true"}, {directReply, "false"}, {"", "false"}} {
		c, _ := begin(look.inbox, look.progress)
		leaving = append(leaving, c)
	}
	withLastingInbox, id := begin(env.Queue(), "true")
	a.AwaitMetric(t, "warrener_commands_running 6")
	for range 4 { // by the fourth report the agent has seen the reply queue's consumer
		withLastingInbox.next(id).want("102")
	}

	for _, c := range append(leaving, withLastingInbox) {
		must(t, c.conn.Close())
	}

	a.AwaitMetric(t, `warrener_commands_total{code="409",method="messages.summary"} 4`)
	answer()
	staying.final(patient).want("200")
	env.Reject(destination, 1)
	testenv.Eventually(t, "the job to be done", func() bool { return staying.job(job).State == protocol.JobDone })
}

// withholding stands before a management API, and holds back the requests whose path has part, until answer is called.
func withholding(t *testing.T, managementURL, part string) (proxyURL string, answer func()) {
	target, err := url.Parse(managementURL)
	must(t, err)
	withheld, answer := context.WithCancel(t.Context())
	api := httputil.NewSingleHostReverseProxy(target)
	api.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, part) {
			<-withheld.Done()
		}
		api.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(managementURL, target.Host, server.Listener.Addr().String(), 1), answer
}
