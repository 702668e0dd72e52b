package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

const checksumsShown = 3

// MethodOf is the row of a job's method. A job of a later release may have none here, and gets a plain one.
func MethodOf(job protocol.Job) *protocol.Spec {
	if method, err := protocol.Lookup(job.Method); err == nil {
		return method
	}
	return &protocol.Spec{Name: job.Method, Verb: job.Method, Changes: true}
}

// Took is how long a job ran, or has run so far.
func Took(job protocol.Job) time.Duration {
	if job.Ended == nil {
		return time.Since(job.Started.Time).Round(time.Second)
	}
	took := job.Ended.Sub(job.Started.Time)
	if took < time.Second {
		return took.Round(time.Millisecond)
	}
	return took.Round(time.Second)
}

// Died reports whether a job ended with its process, so that its counts and its duration are only lower bounds.
func Died(job protocol.Job) bool { return job.Ended != nil && job.LastSeen != nil }

// Pacing puts each of a job's pacing settings into words.
func Pacing(pacing *protocol.Pacing) (settings []string) {
	if pacing == nil {
		return nil
	}
	if canary := pacing.Canary; canary != nil {
		settings = append(settings, fmt.Sprintf("a trial of %s first, with %s to fail again", Messages(canary.Count), Duration(time.Duration(canary.Wait))))
	}
	if pacing.Rate > 0 {
		settings = append(settings, fmt.Sprintf("at most %s a second", strconv.FormatFloat(pacing.Rate, 'f', -1, 64)))
	}
	if pacing.MaxDestinationDepth > 0 {
		settings = append(settings, "only while the destination holds fewer than "+Messages(pacing.MaxDestinationDepth))
	}
	return settings
}

// Waiting says what a running job waits for. It is empty while the job works.
func Waiting(job protocol.Job) string {
	switch result := job.Result; {
	case job.State != protocol.JobRunning:
	case result == nil && Took(job) > time.Second && job.Source() != "":
		return "for its turn, since something else is using the queue"
	case result == nil:
	case result.Waiting == protocol.WaitingCanary && result.WaitingUntil != nil:
		left := max(time.Until(result.WaitingUntil.Time).Round(time.Second), time.Second)
		return fmt.Sprintf("another %s to see whether the trial of %s fails again", Duration(left), Messages(result.Published))
	case result.Waiting == protocol.WaitingDestination && job.Pacing != nil && job.Pacing.MaxDestinationDepth > 0:
		return "for consumers to drain the destination, which is full or holds " + Messages(job.Pacing.MaxDestinationDepth)
	case result.Waiting == protocol.WaitingDestination:
		return "for room in the destination"
	}
	return ""
}

// Destination is where a job was told to send its messages, or empty if it was not told.
func Destination(job protocol.Job) string {
	place := Place(job.ToVhost, job.ToBroker)
	switch {
	case job.ToQueue != "" && job.KeepRoutingKey:
		return "queue " + job.ToQueue + place + ", with their own routing keys"
	case job.ToQueue != "":
		return "queue " + job.ToQueue + place
	case job.ToExchange == nil:
		return ""
	case job.ToRoutingKey != nil:
		return Exchange(*job.ToExchange) + place + ", with the routing key " + *job.ToRoutingKey
	}
	return Exchange(*job.ToExchange) + place
}

// Place is what follows a destination's name if that is in another vhost or on another broker.
func Place(vhost, broker string) (place string) {
	if vhost != "" {
		place = " in vhost " + vhost
	}
	if broker != "" {
		place += " on broker " + broker
	}
	return place
}

// Selection puts every part of a selection into words. checksums is how many it
// had at first, since a job's record keeps only some of them.
func Selection(selection protocol.Selection, checksums int) string {
	var shown []string
	for _, checksum := range selection.Checksums[:min(len(selection.Checksums), checksumsShown)] {
		shown = append(shown, shortChecksum(checksum))
	}
	var parts []string
	checksums = max(checksums, len(selection.Checksums))
	switch {
	case selection.First != "":
		parts = append(parts, "the head message "+shortChecksum(selection.First))
	case checksums == 1:
		parts = append(parts, "the message "+strings.Join(shown, ""))
	case checksums > len(shown):
		parts = append(parts, fmt.Sprintf("the messages %s and %s more", strings.Join(shown, " "), Number(checksums-len(shown))))
	case checksums > 0:
		parts = append(parts, "the messages "+strings.Join(shown, " "))
	}
	if selection.Where != "" {
		parts = append(parts, "messages that match "+selection.Where)
	}
	if selection.Search != "" {
		parts = append(parts, fmt.Sprintf("messages that contain %q", selection.Search))
	}
	if len(parts) == 0 {
		parts = append(parts, "all messages")
	}
	if selection.Limit > 0 {
		parts = append(parts, "at most "+Number(selection.Limit))
	}
	return strings.Join(parts, ", ")
}

// shortChecksum can still be pasted into a command.
func shortChecksum(checksum string) string {
	return fmt.Sprintf("%.*s", protocol.MinChecksumDigits, strings.TrimSpace(checksum))
}

// Route is what a group's messages were published with. It is empty unless that is all that their origin records.
func Route(group protocol.Group) string {
	if group.Route == nil {
		return ""
	}
	return Destination(protocol.Job{ToExchange: &group.Route.Exchange, ToRoutingKey: &group.Route.RoutingKey})
}
