package display

import (
	"cmp"
	"fmt"

	"github.com/warrener/warrener/protocol"
)

// ReadOnCost is what a person accepts by letting a read go past the hold budget.
const ReadOnCost = "Reading on republishes each message to the back of its own queue. " +
	"None is lost, but a message's TTL may be extended, and a crash on the way may duplicate some."

var stopReasons = map[string]string{
	protocol.StoppedHoldBudget:   "Warrener may hold no more messages at once",
	protocol.StoppedHoldTime:     "Warrener may hold the messages no longer",
	protocol.StoppedReplySize:    "the reply is full",
	protocol.StoppedIdle:         "the queue gave no more",
	protocol.StoppedPlanSize:     "one plan covers no more",
	protocol.StoppedOvertaken:    "new messages may have gone ahead of older ones, which were then not read",
	protocol.StoppedDelayedRetry: "the queue's delayed retry may be hiding more",
}

// Stopped says how far an incomplete read got, and why. It is a clause that starts in lower case.
func Stopped(counts protocol.Counts) string {
	return fmt.Sprintf("stopped after %s of %s: %s",
		Number(counts.Scanned), Messages(counts.Total), cmp.Or(stopReasons[counts.Stopped], Words(counts.Stopped)))
}

// CanReadOn reports whether the same command with rotate would get further.
func CanReadOn(counts protocol.Counts) bool {
	return counts.Stopped == protocol.StoppedHoldBudget || counts.Stopped == protocol.StoppedHoldTime
}
