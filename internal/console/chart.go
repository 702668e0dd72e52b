package console

import (
	"time"

	"github.com/warrener/warrener/internal/reading"
	"github.com/warrener/warrener/ops/filter"
)

// chart is failures over time.
type chart struct {
	Bars                []chartBar
	First, Middle, Last string // its axis
	Step                string
	Peak                int
	Untimed             int
}

type chartBar struct {
	Period  string
	Count   int
	Percent int // of the highest bar
	URL     string
}

// newChart returns nil if no message has a time.
func newChart(asked question, histogram reading.Histogram) *chart {
	buckets := histogram.Buckets
	if len(buckets) == 0 {
		return nil
	}
	layout := "2006-01-02 15:04"
	if histogram.Step < time.Minute {
		layout = time.DateTime
	} else if histogram.Step >= 24*time.Hour {
		layout = time.DateOnly
	}
	c := &chart{
		First: buckets[0].From.UTC().Format(layout), Last: buckets[len(buckets)-1].To.UTC().Format(layout),
		Step: lengthOfTime(histogram.Step), Untimed: histogram.Untimed,
	}
	if half := len(buckets) / 2; half > 1 {
		c.Middle = buckets[half].From.Add(time.Duration(len(buckets)%2) * histogram.Step / 2).UTC().Format(layout)
	}
	for _, bucket := range buckets {
		c.Peak = max(c.Peak, bucket.Count)
	}
	for _, bucket := range buckets {
		from, to := bucket.From.UTC().Format(layout), bucket.To.UTC().Format(layout)
		if day := len(time.DateOnly); len(to) > day && from[:day] == to[:day] {
			to = to[day+1:]
		}
		bar := chartBar{Period: from + " to " + to + " UTC", Count: bucket.Count}
		if bucket.Count > 0 {
			const visible = 3 // per cent, so that a single failure still shows beside thousands
			bar.Percent = max(percent(bucket.Count, c.Peak), visible)
			bar.URL = asked.And(filter.Period(bucket.From, bucket.To), "Failed "+bar.Period).URL()
		}
		c.Bars = append(c.Bars, bar)
	}
	return c
}
