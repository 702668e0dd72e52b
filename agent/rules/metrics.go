package rules

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	messagesMetric = prometheus.NewDesc("warrener_rule_messages_total",
		"Messages that a rule has requeued, moved or deleted on this replica.", []string{"rule", "action"}, nil)
	pausedMetric = prometheus.NewDesc("warrener_rule_paused",
		"1 while a rule is paused, by itself or by a person. Only the replica that runs the rules has it.", []string{"rule", "by"}, nil)
	failingMetric = prometheus.NewDesc("warrener_rule_failing",
		"1 while a rule cannot read one of its queues, or its jobs there fail. Only the replica that runs the rules has it.", []string{"rule"}, nil)
)

func (r *Rules) count(rule, action string, messages int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.acted[ruleAction{rule, action}] += messages
}

// Describe implements prometheus.Collector.
func (r *Rules) Describe(out chan<- *prometheus.Desc) {
	out <- messagesMetric
	out <- pausedMetric
	out <- failingMetric
}

// Collect implements prometheus.Collector. It asks the broker nothing.
func (r *Rules) Collect(out chan<- prometheus.Metric) {
	flag := func(metric *prometheus.Desc, on bool, labels ...string) {
		value := 0.0
		if on {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	}
	r.mutex.Lock()
	acted := maps.Clone(r.acted)
	r.mutex.Unlock()
	for _, rule := range r.config.File.Current().Rules {
		for _, action := range actions {
			out <- prometheus.MustNewConstMetric(messagesMetric, prometheus.CounterValue, float64(acted[ruleAction{rule.Name, action}]), rule.Name, action)
		}
		if r.leading.Load() || r.refusal.Load() != nil {
			held := r.book.restraints(rule.Name)
			flag(pausedMetric, held.brake.On, rule.Name, "itself")
			flag(pausedMetric, held.pause.holds(), rule.Name, "person")
			flag(failingMetric, r.show(&rule, r.queueStates(&rule)).Error != "", rule.Name)
		}
	}
}
