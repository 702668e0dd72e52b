package agent

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/warrener/warrener/ops/ship"
)

// shipCollector reads the transports' figures at each scrape.
type shipCollector struct{ service ship.Service }

func shipDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"queue"}, nil)
}

var shipMetrics = []struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(ship.Stats) int64
}{
	{shipDesc("warrener_ship_backlog", "Items waiting in Redis."),
		prometheus.GaugeValue, func(s ship.Stats) int64 { return s.Backlog }},
	{shipDesc("warrener_ship_items_total", "Items that this replica shipped."),
		prometheus.CounterValue, func(s ship.Stats) int64 { return s.Shipped }},
	{shipDesc("warrener_ship_failures_total", "Attempts to ship that failed."),
		prometheus.CounterValue, func(s ship.Stats) int64 { return s.Failures }},
	{shipDesc("warrener_ship_oversize_total", "Items set aside as too large for the broker."),
		prometheus.CounterValue, func(s ship.Stats) int64 { return s.Oversize }},
	{shipDesc("warrener_ship_last_success_timestamp_seconds", "When an item was last shipped; 0 if never."),
		prometheus.GaugeValue, func(s ship.Stats) int64 { return max(s.LastSuccess.Unix(), 0) }},
}

func (shipCollector) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range shipMetrics {
		out <- metric.desc
	}
}

func (c shipCollector) Collect(out chan<- prometheus.Metric) {
	for _, stats := range c.service.Stats() {
		for _, metric := range shipMetrics {
			out <- prometheus.MustNewConstMetric(metric.desc, metric.kind, float64(metric.read(stats)), stats.Queue)
		}
	}
}
