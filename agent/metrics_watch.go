package agent

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrener/warrener/agent/watch"
)

// watchCollector gives what the last readings found. Only the replica that watches has series about queues.
type watchCollector struct{ watcher *watch.Watcher }

func queueDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"vhost", "queue"}, labels...), nil)
}

var (
	deadLetters  = queueDesc("warrener_dead_letters", "Messages in a watched queue, by where and why they failed.", "origin", "reason")
	oldestLetter = queueDesc("warrener_dead_letter_oldest_timestamp_seconds", "When the oldest of them failed; absent if none says.")
	newestKind   = queueDesc("warrener_dead_letter_new_kind_timestamp_seconds", "When the queue last got a kind that it had not had before.")
	watchTrouble = queueDesc("warrener_watch_incomplete", "1 for a watched queue that could not be read, or not all of it.", "cause")

	watchLeading  = prometheus.NewDesc("warrener_watch_leading", "1 on the replica that watches and runs rules; absent if the file has neither.", nil, nil)
	watchListings = prometheus.NewDesc("warrener_watch_listings_total", "Times that this replica listed the queues, to find those that have changed.", []string{"outcome"}, nil)
	watchReadings = prometheus.NewDesc("warrener_watch_readings_total", "Times that this replica read a queue for its watch and its rules.", nil, nil)
)

func (watchCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{deadLetters, oldestLetter, newestKind, watchTrouble, watchLeading, watchListings, watchReadings} {
		out <- desc
	}
}

func (c watchCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	status := c.watcher.Status()
	out <- prometheus.MustNewConstMetric(watchReadings, prometheus.CounterValue, float64(status.Readings))
	out <- prometheus.MustNewConstMetric(watchListings, prometheus.CounterValue, float64(status.Listings), "ok")
	out <- prometheus.MustNewConstMetric(watchListings, prometheus.CounterValue, float64(status.FailedListings), "failed")
	if status.Configured {
		gauge(watchLeading, int64(flag(status.Leading)))
	}
	for _, report := range status.Reports {
		for group, count := range report.Groups {
			gauge(deadLetters, int64(count), report.Vhost, report.Name, group.Origin, group.Reason)
		}
		if !report.Oldest.IsZero() {
			gauge(oldestLetter, report.Oldest.Unix(), report.Vhost, report.Name)
		}
		if !report.NewKind.IsZero() {
			gauge(newestKind, report.NewKind.Unix(), report.Vhost, report.Name)
		}
		if report.Trouble != "" {
			gauge(watchTrouble, 1, report.Vhost, report.Name, report.Trouble)
		}
	}
}
