package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestPrometheusFindsEverythingThatRulesAndDashboardName(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	server := testenv.StartRedis(t)
	route := env.DeadLetters()
	env.Declare("fragile", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": int64(0)})
	env.Fill("fragile", 1, 1)
	running := agenttest.Start(t, env, func(config *agent.Config) {
		config.RedisURL, config.ShipQueues = server.URL, "logs"
		config.ConfigFile = write(t, "config.yaml", fmt.Sprintf(`
watch: [{queues: "%s|fragile", every: 1s}]
rules: [{name: old, queues: %[1]s, after: 14d, delete: true}]`, route.DLQ))
	})
	prometheus := startPrometheus(t, strings.TrimPrefix(running.HTTPURL, "http://"))
	testenv.Eventually(t, "a scrape of both watched queues", func() bool {
		return prometheus.series("warrener_watch_incomplete and on () count(warrener_dead_letters) == 2") > 0
	})
	// The series about dead letters are gauges, which exist once there is one.
	env.Publish(route.Exchange, route.Key, amqp.Publishing{})
	env.Reject(route.Work, 1)
	testenv.Eventually(t, "a new kind", func() bool { return prometheus.series("warrener_dead_letter_new_kind_timestamp_seconds") > 0 })

	// increase() misses the first event of a series that did not start at 0, so these must
	// exist, labels and all, before anything has happened.
	for _, selector := range find(`(warrener_\w+(\{.*?\})?)`, read(t, "../deploy/prometheus/alerts.yml")) {
		testenv.Eventually(t, "an idle agent to have "+selector, func() bool { return prometheus.series(selector) > 0 }) // a slow scrape hides all
	}

	options, err := redis.ParseURL(server.URL)
	check(t, err)
	producer := redis.NewClient(options)
	defer producer.Close()
	check(t, producer.RPush(t.Context(), "queue:logs", "a line").Err())
	_, err = client.Call(t.Context(), running.Client, protocol.MessagesList, env.Queue("a"), protocol.ListRequest{})
	check(t, err)

	for _, query := range dashboardQueries(t) {
		testenv.Eventually(t, "data for "+query, func() bool { return prometheus.series(query) > 0 })
	}
}

// dashboardQueries fills in Grafana's variables, and leaves out the "> 0" that hides idle series.
func dashboardQueries(t *testing.T) []string {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(read(t, "../deploy/grafana/dashboard.json")), &dashboard))
	fill := strings.NewReplacer("$job", "warrener", "$__rate_interval", "5m", "$__range", "5m", " > 0", "")
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, fill.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, target string) prometheus {
	t.Helper()
	config := write(t, "prometheus.yml", fmt.Sprintf(
		"scrape_configs: [{job_name: warrener, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target))
	log, err := os.Create(write(t, "log", ""))
	check(t, err)
	defer log.Close()
	process := command(t, nil, "prometheus",
		"--config.file="+config, "--storage.tsdb.path="+t.TempDir(), "--web.listen-address=127.0.0.1:0")
	process.Stderr = log
	check(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // The test's context has killed it by then.

	var addresses []string
	testenv.Eventually(t, "Prometheus to start", func() bool {
		logged := read(t, log.Name())
		addresses = find(`address=(127\.0\.0\.1:[1-9]\d*)`, logged)
		return len(addresses) > 0 && strings.Contains(logged, "ready to receive web requests")
	})
	return prometheus{t, addresses[0]}
}

// series counts the results of a query, which must be valid.
func (p prometheus) series(query string) int {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet,
		"http://"+p.address+"/api/v1/query?query="+url.QueryEscape(query), nil)
	check(p.t, err)
	response, err := http.DefaultClient.Do(request)
	check(p.t, err)
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	check(p.t, json.NewDecoder(response.Body).Decode(&reply))
	if reply.Error != "" {
		p.t.Fatalf("%s: %s", query, reply.Error)
	}
	return len(reply.Data.Result)
}
