package config

import (
	"strings"
	"testing"
)

func TestRulesThatLoopOrContradictThemselvesAreRefused(t *testing.T) {
	for rules, want := range map[string]string{
		`{name: a, queues: dlq, retry: [1m, 1d], move_to: parked}, {name: b, queues: parked, after: 14d, delete: true}`: "",
		`{name: a, queues: ^x$, move_to: y, vhosts: ^p$}, {name: b, queues: ^y$, move_to: x, vhosts: ^q$}`:              "",

		`{name: a, queues: ^x$, move_to: y}, {name: b, queues: ^y$, move_to: x, vhosts: ^q$}`:                        "rules a and b would loop",
		`{name: a, queues: ^x$, move_to: y}, {name: b, queues: ^y$, move_to: z}, {name: c, queues: ^z$, move_to: x}`: "a and b and c",
		`{name: a, queues: orders, move_to: orders.parked}`:                                                          "its own queues",
		`{name: a, queues: x, delete: true}, {name: A, queues: y, delete: true}`:                                     "two rules are called A",
		`{name: a, queues: x, delete: true, where: " "}`:                                                             "where is empty",
		`{name: a, queues: x}`:                                    "needs retry, move_to or delete",
		`{name: a, queues: x, retry: [1s], after: 1h}`:            "after needs",
		`{name: a, queues: ^x$, move_to: y, delete: true}`:        "exclude each other",
		`{name: a b, queues: x, delete: true}`:                    "name must be",
		`{name: a, queues: x, delete: true, rate: -1}`:            "rate must be",
		`{name: a, queues: x, delete: true, every: 10ms}`:         "at least 1s",
		`{name: a, queues: x, delete: true, where: "nonsense >"}`: "line 1: rules",
	} {
		_, err := parse("file", "rules: ["+rules+"]")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rules, err, want)
		}
	}
}
