package ship_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestCommandsAndMetricsWorkThroughAnyReplica(t *testing.T) {
	t.Parallel()
	env, queue := testenv.New(t), "logs-"+rand.Text()
	options, err := redis.ParseURL(testenv.Redis(t))
	if err != nil {
		t.Fatal(err)
	}
	producer := redis.NewClient(options)
	t.Cleanup(func() {
		producer.Del(context.Background(), "queue:"+queue, "warrener:ship:state:"+queue)
		_ = producer.Close()
	})
	proxy := testenv.NewProxy(t, testenv.Redis(t))
	start := func() *agenttest.Agent {
		return agenttest.Start(t, env, func(c *agent.Config) { c.RedisURL, c.ShipQueues = proxy.URL, queue })
	}
	first := start()
	producer.RPush(t.Context(), "queue:"+queue, "a", "b")
	waitMetric(t, first, "items_total", queue, is(2))
	second := start()
	waitMetric(t, second, "last_success_timestamp_seconds", queue, positive)
	wantStatus := func(state string, backlog, shipped int) {
		t.Helper()
		for range 2 { // the replicas take commands in turn
			result, err := client.Call(t.Context(), second.Client, protocol.ShipStatus, "", protocol.Scope{})
			if err != nil {
				t.Fatal(err)
			}
			if got := result.Transports[0]; got.Name != queue || got.State != state || got.Backlog != backlog || got.Shipped != shipped {
				t.Fatalf("got %+v, want %s with a backlog of %d and %d shipped", got, state, backlog, shipped)
			}
		}
	}

	if _, err := client.Call(t.Context(), second.Client, protocol.ShipPause, queue, protocol.Scope{}); err != nil {
		t.Fatal(err)
	}
	producer.RPush(t.Context(), "queue:"+queue, "c")
	waitMetric(t, first, "backlog", queue, is(1))
	waitMetric(t, second, "backlog", queue, is(1))
	wantStatus(protocol.TransportPaused, 1, 2)

	first.Stop()
	if _, err := client.Call(t.Context(), second.Client, protocol.ShipResume, queue, protocol.Scope{}); err != nil {
		t.Fatal(err)
	}
	waitMetric(t, second, "backlog", queue, is(0))
	waitMetric(t, second, "items_total", queue, is(1))
	wantStatus(protocol.TransportRunning, 0, 3)
	env.WantBodies(queue, "a", "b", "c")

	proxy.Refuse(true)
	proxy.CutAll()
	wantStatus(protocol.TransportFailing, 0, 3)
	waitMetric(t, second, "failures_total", queue, positive)
	if _, err := client.Call(t.Context(), second.Client, protocol.ShipPause, queue, protocol.Scope{}); !errors.Is(err, protocol.CodeBrokerUnavailable) {
		t.Errorf("a pause without Redis gave %v", err)
	}
}

func is(want float64) func(float64) bool { return func(got float64) bool { return got == want } }

func positive(got float64) bool { return got > 0 }

func waitMetric(t *testing.T, replica *agenttest.Agent, name, queue string, wanted func(float64) bool) {
	t.Helper()
	series := fmt.Sprintf("warrener_ship_%s{queue=%q} ", name, queue)
	testenv.Eventually(t, series+"has its value", func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, replica.HTTPURL+"/metrics", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		_, rest, _ := strings.Cut(string(page), series)
		var value float64
		_, err = fmt.Sscan(rest, &value)
		return err == nil && wanted(value)
	})
}
