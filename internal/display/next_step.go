package display

import (
	"cmp"

	"github.com/warrener/warrener/protocol"
)

// Verb is what a method does to the queue that counts describe. Nothing leaves a stream, so there a requeue is a replay.
func Verb(method *protocol.Spec, counts protocol.Counts) string {
	switch {
	case replays(method, counts):
		return "replay"
	case method.Name == protocol.JobsUndo.Name:
		return "restore"
	case method.Name == protocol.TrashEmpty.Name:
		return "delete"
	}
	return method.Verb
}

func replays(method *protocol.Spec, counts protocol.Counts) bool {
	return counts.Stream && method.Name == protocol.MessagesRequeue.Name
}

// ReplayNote is said once below the summary of a stream.
const ReplayNote = "This is a stream. A replay sends messages back to where they failed and removes none, so a second one sends them again."

// CanRequeue reports whether a requeue of the group, with no further choices, would send any of it.
func CanRequeue(group protocol.Group) bool { return group.Skipped < group.Count }

// obstacles say why messages cannot simply go back, and what does work for them.
var obstacles = map[string]string{
	protocol.SkippedNoOrigin:        "no queue is recorded as the place of failure",
	protocol.SkippedAmbiguousOrigin: "the record fits no single queue; name the one to send to",
	protocol.SkippedOriginMissing:   "the queue where the failure happened is gone; declare it, or name another",
	protocol.SkippedForeignOrigin:   "the failure happened in another vhost or broker; name a queue here to send to",
	"expired":                       "the task's own deadline has passed; edit that first",
	"php_serializer":                "only Symfony can reset its PHP envelope; run messenger:failed:retry",
}

// Obstacle says how much of a group a requeue would skip, and why. It is empty if that is none.
func Obstacle(group protocol.Group) string {
	why := cmp.Or(obstacles[group.SkipReason], Words(group.SkipReason))
	switch {
	case group.Skipped == 0:
		return ""
	case CanRequeue(group):
		return Number(group.Skipped) + " of these cannot go back as they are: " + why
	}
	return "cannot go back as they are: " + why
}
