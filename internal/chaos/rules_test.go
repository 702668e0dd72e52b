package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

// TestRulesGiveEachRetryOnceUnderKills has two replicas retry messages twice, and kills the one at work in the middle
// of its jobs. A third of the messages heal, a third fail for ever, and a third lose their headers at each failure.
func TestRulesGiveEachRetryOnceUnderKills(t *testing.T) {
	t.Parallel()
	for round := range 1 + setting(t, "WARRENER_CHAOS_FAULTS", 0)/100 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			env := testenv.New(t)
			env.QueueType = []string{testenv.Classic, testenv.Quorum}[round%2]
			retryUnderKills(t, env, 20+7*round)
		})
	}
}

const (
	ruleMessages = 90
	ruleKills    = 2
	ruleRate     = 60
)

// attemptLog is what a consumer has seen of each message, by its id.
type attemptLog struct {
	sync.Mutex
	attempts map[string]int
	retries  int
}

func (l *attemptLog) retried() int {
	l.Lock()
	defer l.Unlock()
	return l.retries
}

func retryUnderKills(t *testing.T, env *testenv.Env, killEvery int) {
	env.Declare("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq"})
	env.Declare("dlq", nil)
	env.Declare("parked", nil)
	file := filepath.Join(t.TempDir(), "config.yaml")
	rule := fmt.Sprintf("rules: [{name: r, queues: ^dlq$, every: 1s, retry: [0s, 1s], rate: %d, move_to: parked}]", ruleRate)
	if err := os.WriteFile(file, []byte(rule), 0o600); err != nil {
		t.Fatal(err)
	}
	settings := []string{"WARRENER_AMQP_URL=" + env.AMQPURL, "WARRENER_MANAGEMENT_URL=" + env.ManagementURL, "WARRENER_CONFIG_FILE=" + file}
	replicas := []*process{startProcess(t, settings), startProcess(t, settings)}
	log := consumeAndFail(t, env)
	var messages []amqp.Publishing
	for i := range ruleMessages {
		id := fmt.Sprint([]string{"heals", "lasts", "drops"}[i%3], i)
		messages = append(messages, amqp.Publishing{MessageId: id, Body: []byte(id)})
	}
	env.Publish("", "work", messages...)

	for range ruleKills {
		before := log.retried()
		testenv.Eventually(t, "a job to be under way", func() bool { return log.retried() >= before+killEvery })
		for i, replica := range replicas {
			if strings.Contains(replica.log(), "runs the rules") {
				replica.signal(os.Kill)
				replicas[i] = startProcess(t, settings)
				break
			}
		}
	}
	parked := map[string]int{}
	// An empty queue proves nothing while a rule holds its messages, so the end is a few seconds in which none is seen.
	lastSeen := time.Now()
	testenv.Eventually(t, "every message to be healed or parked", func() bool {
		arrived := env.Drain("parked")
		for _, d := range arrived {
			parked[d.MessageId]++
		}
		if len(arrived)+env.Depth("dlq")+env.Depth("work") > 0 {
			lastSeen = time.Now()
		}
		return len(parked) >= 2*ruleMessages/3 && time.Since(lastSeen) > 3*time.Second
	})

	log.Lock()
	defer log.Unlock()
	repeats := 0
	for _, m := range messages {
		// A kill between a copy and its acknowledgement leaves two messages. No other may have an attempt too many.
		id, got := m.MessageId, log.attempts[m.MessageId]
		least, most := 3, 3*parked[id]
		if strings.HasPrefix(id, "heals") {
			least, most = 2, 2+ruleKills
		}
		if got < least || got > most || least == 2 && parked[id] > 0 {
			t.Errorf("%s had %d attempts and was parked %d times", id, got, parked[id])
		}
		if got > least {
			repeats++
		}
	}
	t.Logf("%d kills on %s queues: %d of %d messages had an attempt twice", ruleKills, env.QueueType, repeats, ruleMessages)
}

func consumeAndFail(t *testing.T, env *testenv.Env) *attemptLog {
	channel := env.Channel()
	deliveries, err := channel.Consume("work", "", false, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	log := &attemptLog{attempts: map[string]int{}}
	go func() {
		for d := range deliveries {
			if d.Type == "republished" && d.Headers == nil {
				_ = d.Reject(false)
				continue
			}
			log.Lock()
			log.attempts[d.MessageId]++
			isRetry := log.attempts[d.MessageId] > 1
			if isRetry {
				log.retries++
			}
			log.Unlock()
			switch {
			case strings.HasPrefix(d.MessageId, "drops"):
				_ = channel.Publish("", "work", false, false, amqp.Publishing{MessageId: d.MessageId, Type: "republished", Body: d.Body})
				_ = d.Ack(false)
			case strings.HasPrefix(d.MessageId, "heals") && isRetry:
				_ = d.Ack(false)
			default:
				_ = d.Reject(false)
			}
		}
	}()
	return log
}
