package mgmt

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

func TestDelayedRetryIsResolvedAsTheBrokerDoes(t *testing.T) {
	t.Parallel()
	const s = time.Second
	for name, c := range map[string]struct {
		arguments, policy, operator string
		want                        *DelayedRetry
	}{
		"no maximum": {`{"x-delayed-retry-type":"all","x-delayed-retry-min":1000}`, `{}`, `{}`, &DelayedRetry{DelayAll, s, s}},
		"no minimum": {`{"x-delayed-retry-type":"all"}`, `{}`, `{}`, nil},
		"a policy turns it off": {
			`{"x-delayed-retry-type":"all","x-delayed-retry-min":1000}`, `{"delayed-retry-type":"disabled"}`, `{}`, nil,
		},
		"both policies": {
			`{}`, `{"delayed-retry-type":"all","delayed-retry-min":1000,"delayed-retry-max":5000}`,
			`{"delayed-retry-type":"failed","delayed-retry-min":2000,"delayed-retry-max":9000}`, &DelayedRetry{DelayFailed, 2 * s, 5 * s},
		},
		"a shorter argument": {
			`{"x-delayed-retry-min":1000}`, `{"delayed-retry-type":"returned","delayed-retry-min":3000}`, `{}`, &DelayedRetry{DelayReturned, s, s},
		},
	} {
		var l layers
		for layer, text := range map[*table]string{&l.arguments: c.arguments, &l.policy: c.policy, &l.operator: c.operator} {
			if err := json.Unmarshal([]byte(text), layer); err != nil {
				t.Fatal(err)
			}
		}
		if got := l.delayedRetry(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
