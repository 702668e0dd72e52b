package config

import (
	"strings"
	"testing"
)

func TestAGrantThatMightGiveTooMuchIsRefused(t *testing.T) {
	for grant, want := range map[string]string{
		`{user: ann, role: operator, queues: ""}`:     "queues must not be empty",
		`{user: ann, role: operator, vhosts: }`:       "has no value",
		`{user: ann, role: operator, queue: billing}`: `unknown key "queue"`,
		`{user: ann, role: operator, queues: "*.q"}`:  "no regular expression",
		`{user: ann, role: root}`:                     "role must be",
		`{user: " ", role: viewer}`:                   "user must not be empty",
		`{user: "rule:old", role: viewer}`:            "a rule takes no grant",
	} {
		_, err := parse("f", "grants:\n- "+grant)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: got %v, want %q", grant, err, want)
		}
	}
}
