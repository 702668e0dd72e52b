package chaos

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
)

const (
	// sideBySide is how many trials work at once on the common broker. Most of their time is waiting.
	sideBySide = 12
	// attempts is how often a fault may miss its operation.
	attempts = 5
)

// suite is one run.
type suite struct {
	seed, faults int
	figures      figures
	calibrated   chan struct{}
	atRest       map[bool]footprint // of an agent that met no fault, by whether it ships
}

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	s := &suite{seed: setting(t, "WARRENER_CHAOS_SEED", 1), faults: setting(t, "WARRENER_CHAOS_FAULTS", 0), calibrated: make(chan struct{})}
	agenttest.Binary(t)
	var stages sync.WaitGroup
	defer func() {
		stages.Wait()
		t.Logf("seed %d\n%s", s.seed, s.figures.table())
	}()
	for _, on := range []stage{common, restarted, alarmed, cluster} {
		if plan := s.plan(on); len(plan) > 0 {
			stages.Go(func() { t.Run(string(on), func(t *testing.T) { s.perform(t, on, plan) }) })
		}
	}
	s.calibrate(t)
}

// slot is the nth fault of a kind. turn picks its operation and queue type, so that all get their share.
type slot struct {
	*fault
	n, turn int
}

// operation takes in turn those that the fault can hit, each on both types of queue.
func (s slot) operation() *operation {
	fitting := slices.DeleteFunc(slices.Clone(operations), func(op *operation) bool { return !op.does.has(s.needs) || s.paced && !op.does.has(paces) })
	if s.on != cluster { // which has only quorum queues
		s.turn /= 2
	}
	return cmp.Or(s.only, fitting[s.turn%len(fitting)])
}

// plan interleaves the kinds, so that those that wait overlap with those that work.
func (s *suite) plan(on stage) []slot {
	weights := 0
	for _, f := range faults {
		if f.on == common {
			weights += f.weight
		}
	}
	var plan []slot
	for n := range max(s.faults, 1) {
		for i, f := range faults {
			due := n*weights < s.faults*f.weight && (on == common || n < f.weight)
			if f.on == on && (due || s.faults == 0 && f.quick) {
				plan = append(plan, slot{f, n, s.seed + 3*i + n})
			}
		}
	}
	return plan
}

func (s *suite) perform(t *testing.T, on stage, plan []slot) {
	var nodes []*testenv.Broker
	switch on {
	case restarted, alarmed:
		nodes = append(nodes, testenv.StartBroker(t))
	case cluster:
		nodes = testenv.StartCluster(t, "cluster_partition_handling = autoheal") // Only Mnesia needs that.
	}
	var trials sync.WaitGroup
	seats := make(chan struct{}, sideBySide)
	for _, slot := range plan {
		seats <- struct{}{}
		leave := sync.OnceFunc(func() { <-seats })
		trials.Go(func() {
			defer leave()
			t.Run(fmt.Sprintf("%s %03d", slot.name, slot.n), func(t *testing.T) { s.land(t, slot, nodes, leave) })
		})
		if on != common {
			trials.Wait()
		}
	}
	trials.Wait()
}

// land tries until the fault hits work in flight. A miss must pass the same checks, but is no fault.
func (s *suite) land(t *testing.T, slot slot, nodes []*testenv.Broker, idle func()) {
	name := t.Name()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to repeat: WARRENER_CHAOS_SEED=%d WARRENER_CHAOS_FAULTS=%d make chaos ARGS=-run=%s",
				s.seed, s.faults, name)
		}
	})
	random := rand.New(rand.NewPCG(uint64(s.seed), uint64(crc32.ChecksumIEEE([]byte(name)))))
	for range attempts {
		var got result
		passed := t.Run("attempt", func(t *testing.T) {
			trial := newTrial(t, slot, random, nodes)
			got = trial.run()
			idle()
			<-s.calibrated
			trial.wantNoLeak(s.atRest[slot.ships])
		})
		s.figures.add(slot.fault, got, passed)
		if got.landed || !passed {
			return
		}
	}
	t.Errorf("the fault missed %d times", attempts)
}

// calibrate does both kinds of work without a fault, to learn what an agent holds at rest.
func (s *suite) calibrate(t *testing.T) {
	defer close(s.calibrated)
	var trials []*trial
	for _, ships := range []bool{false, true} {
		none := &fault{ships: ships, exact: true, strike: func(t *trial) bool { t.gate.Resume(); return false }}
		trial := newTrial(t, slot{fault: none}, rand.New(rand.NewPCG(uint64(s.seed), 0)), nil)
		trial.run()
		trials = append(trials, trial)
	}
	s.atRest = map[bool]footprint{false: trials[0].rest(), true: trials[1].rest()}
	t.Logf("an agent at rest has %+v, and with shipping %+v", s.atRest[false], s.atRest[true])
}

func setting(t *testing.T, name string, fallback int) int {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		t.Fatalf("%s must be a whole number", name)
	}
	return int(number)
}
