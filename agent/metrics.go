package agent

import (
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/warrener/warrener/agent/amqpserver"
	"github.com/warrener/warrener/agent/service"
	"github.com/warrener/warrener/protocol"
)

// metrics take their labels from the method table and the settings, never from a caller.
type metrics struct {
	registry   *prometheus.Registry
	commands   *prometheus.CounterVec
	durations  *prometheus.HistogramVec
	dropped    *prometheus.CounterVec
	messages   *prometheus.CounterVec
	jobs       *prometheus.CounterVec
	reconnects prometheus.Counter
}

// messageOutcomes are the counts that become metrics. The live ones only grow while an operation runs.
var messageOutcomes = [...]struct {
	name  string
	live  bool
	count func(*protocol.Counts) int
}{
	{"removed", true, func(c *protocol.Counts) int { return c.Removed }},
	{"published", true, func(c *protocol.Counts) int { return c.Published }},
	{"rotated", true, func(c *protocol.Counts) int { return c.Rotated }},
	{"kept", false, func(c *protocol.Counts) int { return c.Kept }},
	{"in_doubt", false, func(c *protocol.Counts) int { return c.InDoubt }},
	{"skipped", false, func(c *protocol.Counts) (sum int) {
		for _, count := range c.Skipped {
			sum += count
		}
		return sum
	}},
}

func newMetrics(a *Agent) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), shipCollector{a.parts.Ship})
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, read func() float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	m := &metrics{
		registry: registry,
		commands: counter("warrener_commands_total", "Commands answered, by the status of the final reply.", "method", "code"),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "warrener_command_duration_seconds", Help: "Time from a command's arrival to its final reply.",
			Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 600, 3600},
		}, []string{"method"}),
		dropped:    counter("warrener_commands_dropped_total", "Commands whose caller got no final reply.", "reason"),
		messages:   counter("warrener_messages_total", "Messages that commands dealt with.", "method", "outcome"),
		jobs:       counter("warrener_jobs_total", "Jobs whose end this replica recorded.", "state"),
		reconnects: counter("warrener_reconnects_total", "Times that the connection for commands was made anew.").WithLabelValues(),
	}
	gauge("warrener_commands_running", "Commands in hand.", func() float64 { return float64(a.service.Running()) })
	gauge("warrener_jobs_running", "Jobs that this replica is running.", func() float64 { return float64(a.parts.Jobs.Count()) })
	gauge("warrener_connected", "1 while commands are being consumed, or this replica stands by.", func() float64 { return flag(a.server.Trouble() == nil) })
	gauge("warrener_blocked", "1 while a broker alarm blocks a connection.", func() float64 { return flag(a.dialer.Blocked()) })
	gauge("warrener_held_messages", "Messages that operations hold unacknowledged.", func() float64 {
		messages, _ := a.parts.Messages.Held()
		return float64(messages)
	})
	gauge("warrener_held_bytes", "The size of those messages.", func() float64 {
		_, bytes := a.parts.Messages.Held()
		return float64(bytes)
	})
	add.NewGauge(prometheus.GaugeOpts{
		Name: "warrener_build_info", Help: "Always 1.",
		ConstLabels: prometheus.Labels{"version": protocol.Version, "goversion": runtime.Version()},
	}).Set(1)
	m.startAtZero()
	return m
}

// startAtZero creates the series that alerts watch, since a rate misses the step from absent to one.
func (m *metrics) startAtZero() {
	for _, spec := range protocol.Methods() {
		m.durations.WithLabelValues(spec.Name)
		for _, code := range []string{"200", "401", "403", "429", "500", "502", "503"} {
			m.commands.WithLabelValues(spec.Name, code)
		}
		if spec.Waits {
			for _, outcome := range messageOutcomes {
				m.messages.WithLabelValues(spec.Name, outcome.name)
			}
		}
	}
	for _, reason := range []string{amqpserver.DroppedReplyTo, amqpserver.DroppedUnreadable, amqpserver.DroppedReply} {
		m.dropped.WithLabelValues(reason)
	}
	for _, state := range protocol.JobStates {
		if state != protocol.JobRunning {
			m.jobs.WithLabelValues(string(state))
		}
	}
}

func (m *metrics) Answered(spec *protocol.Spec, status int, took time.Duration) {
	method := "unknown"
	if spec != nil {
		method = spec.Name
	}
	m.commands.WithLabelValues(method, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(method).Observe(took.Seconds())
}

func (m *metrics) Dropped(reason string) { m.dropped.WithLabelValues(reason).Inc() }

func (m *metrics) Reconnected() { m.reconnects.Inc() }

// messageCounter returns a function that adds what is new in one operation's counts, so that a long job shows as a rate.
func (m *metrics) messageCounter(spec *protocol.Spec) service.Meter {
	var mutex sync.Mutex
	var counted [len(messageOutcomes)]int
	return func(counts *protocol.Counts, final bool) {
		mutex.Lock()
		defer mutex.Unlock()
		for i, outcome := range messageOutcomes {
			if count := outcome.count(counts); count > counted[i] && (final || outcome.live) {
				m.messages.WithLabelValues(spec.Name, outcome.name).Add(float64(count - counted[i]))
				counted[i] = count
			}
		}
	}
}

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}
