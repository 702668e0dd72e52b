package origin

import (
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// errorQueue matches whole words, so that "terror" and "deadline" are not taken for one.
var errorQueue = regexp.MustCompile(
	`(?i:(^|[^a-z])(dlq|dlx|dead([^a-z]?letter(s|ed)?)?|errors?|failed|failures?|poison(ed)?|parking[^a-z]?lot|parked)(queue)?([^a-z]|$))` +
		`|[a-z](DLQ|Dlq|DeadLetters?|Errors?|Failed|Poison)(Queue)?$|_skipped$|\.XQ$`)

// IsErrorQueue reports whether a queue is named as a framework's error queue, or as dead-letter queues commonly are.
func IsErrorQueue(name string) bool {
	is, known := judgedNames.Get(name)
	if !known {
		is = errorQueue.MatchString(name)
		judgedNames.Add(strings.Clone(name), is)
	}
	return is
}

// judgedNames spares most messages the regular expression, which takes longer than all the rest of finding an origin.
var judgedNames, _ = lru.New[string, bool](1024) // only a size below 1 is an error

var waitWords = [...]string{"wait", "waiting", "retry", "retries", "delay", "delayed", "backoff", "deferred"}

// IsWaitQueue reports whether a queue is named as those are where messages wait for another attempt.
// It runs for every expired message, so it does without a regular expression.
func IsWaitQueue(name string) bool {
	for start, end := 0, 0; start < len(name); start = max(end, start+1) {
		end = wordEnd(name, start)
		if slices.ContainsFunc(waitWords[:], func(word string) bool { return strings.EqualFold(word, name[start:end]) }) {
			return true
		}
	}
	return false
}

// wordEnd is where the letters from start end, or where a capital follows a small letter.
func wordEnd(name string, start int) int {
	small := false
	for i := start; i < len(name); i++ {
		switch c := name[i]; {
		case 'a' <= c && c <= 'z':
			small = true
		case small || c < 'A' || c > 'Z':
			return i
		}
	}
	return len(name)
}
