//go:build bench

// Package bench times the real binary beside baselines, on a broker of its own. Run it with `make bench`.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	all    = flag.Bool("all", false, "run the whole matrix, not only the main rows")
	only   = flag.String("rows", "", "run the rows of the whole matrix whose `work / baseline` matches this regular expression")
	rounds = flag.Int("rounds", 3, "how often to time the shorter trials, of which the median counts")
	shrink = flag.Int("shrink", 1, "divide every depth over 1,000 by this, for a quick look")
)

// row compares two trials. Its ratio is of speeds, or of times where the floor is above the goal.
type row struct {
	work, baseline trial
	floor, goal    float64
	single         bool // one round is enough
}

// trial is one thing to time, under one load.
type trial struct {
	name string
	run  func(*rig)
	load load
}

func (t trial) String() string { return strings.TrimSuffix(t.name+": "+t.load.String(), ": ") }

// sample is one run of a trial. Times are for one message, or for one call where no queue is read through.
type sample struct {
	time, agentCPU, brokerCPU time.Duration
	agentPeak, brokerPeak     int64
}

func TestSpeed(t *testing.T) {
	picked, err := regexp.Compile(*only)
	if err != nil {
		t.Fatal(err)
	}
	rows := targets()
	if *all || *only != "" {
		rows = append(rows, matrix()...)
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return !picked.MatchString(fmt.Sprint(r.work, " / ", r.baseline)) })
	if len(rows) == 0 {
		t.Fatalf("no row matches %q", *only)
	}
	site := newSite(t)
	fmt.Printf("RabbitMQ %s, %s, %d cores\n\n", site.version(t), runtime.Version(), runtime.NumCPU())
	fmt.Println("| Work | A second | Baseline | A second | Ratio | Floor | Goal | Reached | Agent µs | Agent MiB | Broker µs (baseline) | Broker MiB |")
	fmt.Println("|---|--:|---|--:|--:|--:|--:|---|--:|--:|--:|--:|")
	samples := map[string][]sample{}
	for _, r := range rows {
		t.Run(r.work.String(), func(t *testing.T) {
			// The two take turns, so that a slow spell of the machine meets both.
			for round := range *rounds {
				for _, trial := range []trial{r.baseline, r.work} {
					if key := trial.String(); len(samples[key]) == round && (round == 0 || !r.single && !trial.load.long()) {
						samples[key] = append(samples[key], site.run(t, trial))
					}
				}
			}
			fmt.Println(r.format(middle(samples[r.work.String()]), middle(samples[r.baseline.String()])))
		})
	}
}

// middle is the sample with the median time, but with the highest peaks of all.
func middle(samples []sample) sample {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a.time, b.time) })
	median := sorted[len(sorted)/2]
	for _, s := range samples {
		median.agentPeak, median.brokerPeak = max(median.agentPeak, s.agentPeak), max(median.brokerPeak, s.brokerPeak)
	}
	return median
}

func (r row) format(work, baseline sample) string {
	rate := func(s sample) string { return humanize.Comma(int64(time.Second / s.time)) }
	micros := func(d time.Duration) string { return humanize.Comma(d.Round(time.Microsecond).Microseconds()) }
	against := r.baseline.String()
	if r.baseline.load == r.work.load {
		against = r.baseline.name
	}
	agentCPU, agentPeak := "", ""
	if work.agentPeak > 0 {
		agentCPU, agentPeak = micros(work.agentCPU), fmt.Sprint(work.agentPeak>>20)
	}
	cells := slices.Concat(
		[]string{r.work.String(), rate(work), against, rate(baseline)},
		r.judge(float64(baseline.time)/float64(work.time)),
		[]string{agentCPU, agentPeak, micros(work.brokerCPU) + " (" + micros(baseline.brokerCPU) + ")", fmt.Sprint(work.brokerPeak >> 20)})
	return "| " + strings.Join(cells, " | ") + " |"
}

// judge gives the cells for the ratio, the floor, the goal and which of those is reached.
func (r row) judge(speed float64) []string {
	if r.floor == 0 {
		return []string{fmt.Sprintf("%.2f×", speed), "", "", ""}
	}
	ratio, bound, meets := fmt.Sprintf("%.2f×", speed), "%g×", func(limit float64) bool { return speed >= limit }
	if r.floor > r.goal {
		ratio, bound, meets = fmt.Sprintf("%.2f× the time", 1/speed), "≤ %g×", func(limit float64) bool { return 1/speed <= limit }
	}
	reached := "NEITHER"
	if meets(r.goal) {
		reached = "goal"
	} else if meets(r.floor) {
		reached = "floor"
	}
	return []string{ratio, fmt.Sprintf(bound, r.floor), fmt.Sprintf(bound, r.goal), reached}
}
