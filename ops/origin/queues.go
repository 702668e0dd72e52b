package origin

import "regexp"

// errorQueue matches whole words, so that "terror" and "deadline" are not taken for one.
var errorQueue = regexp.MustCompile(
	`(?i:(^|[^a-z])(dlq|dlx|dead([^a-z]?letter(s|ed)?)?|errors?|failed|failures?|poison(ed)?|parking[^a-z]?lot|parked)(queue)?([^a-z]|$))` +
		`|[a-z](DLQ|Dlq|DeadLetters?|Errors?|Failed|Poison)(Queue)?$|_skipped$`)

// IsErrorQueue reports whether a queue is named as a framework's error queue, or as dead-letter queues commonly are.
func IsErrorQueue(name string) bool { return errorQueue.MatchString(name) }
