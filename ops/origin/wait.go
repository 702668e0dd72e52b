package origin

import (
	"math"
	"slices"
	"strings"
)

// pastWaitQueue corrects dead, the broker's account of a failure, if the newest death was only a wait.
//
// A consumer that retries by hand acknowledges a message and publishes it to a queue where it expires, back into
// the work queue. The broker records that expiry and nothing else. What gives it away is that the
// wait queue's dead-letter route leads somewhere other than where the message was found.
func (e evidence) pastWaitQueue(deaths []death, dead failure) failure {
	if len(deaths) == 0 || deaths[0].rejected() {
		return dead
	}
	wait := deaths[0]
	exchange, key, known := e.routeAfter(wait)
	cameStraight, namedAsWait := known && e.arrival.cameBy(exchange, key), IsWaitQueue(wait.queue)
	if !known || cameStraight && !namedAsWait {
		return dead
	}
	next := e.reached(exchange, key)
	toErrors := leadsToErrors(wait.queue, exchange, key, next)
	if slices.Contains(next, wait.queue) {
		next = slices.DeleteFunc(slices.Clone(next), func(queue string) bool { return queue == wait.queue })
	}
	rejected := slices.ContainsFunc(deaths, death.rejected)
	stayed := cameStraight || slices.Contains(next, e.arrival.queue)
	switch {
	case rejected && (stayed || len(next) == 0 || slices.Contains(next, dead.queue)):
		return dead
	case stayed && namedAsWait && toErrors:
		// The last step of a ladder may lead to the parking lot. The steps before it lead to the work.
		if earlier := e.pastWaitQueue(deaths[1:], dead); earlier.waited && earlier.queue != wait.queue {
			return earlier
		}
		return e.pastLastStep(deaths, dead)
	case stayed && namedAsWait:
		return failure{} // It was found in its work queue, and has not failed there.
	case stayed, !namedAsWait && toErrors && e.movedUnrecorded():
		return dead // It expired into a dead-letter queue.
	case !namedAsWait && toErrors:
		return unlessItWouldBlock(wait, dead) // Another tool has taken it from a dead-letter queue, or so the name suggests.
	}
	return afterWait(deaths, exchange, key, next)
}

// afterWait is the failure of a message that a wait queue sent by that exchange and key to the queues in work.
// If the work queue has been deleted, there are none, and a requeue skips the message.
func afterWait(deaths []death, exchange, key string, work []string) failure {
	found := failure{exchange: exchange, key: key, routed: true, reason: "failed", time: deaths[0].time, count: 1, waited: true}
	if len(work) == 1 {
		found.queue = work[0]
	}
	for _, d := range deaths {
		if !d.rejected() {
			found.count += min(d.count, math.MaxInt32-found.count)
		}
	}
	return found
}

// pastLastStep is the failure of a message whose history shows only that it expired from a wait queue into an error queue.
// RabbitMQ 4 forgets the earlier steps of a message that a consumer has republished, so the vhost's queues must tell:
// jobs.wait.3 waits for the queue that jobs.wait.1 and jobs.wait.2 lead to.
func (e evidence) pastLastStep(deaths []death, dead failure) failure {
	last := deaths[0]
	ladder := ladderOf(last.queue)
	var found failure
	agreed := true
	for _, queue := range e.topology.Queues(ladder.before) {
		if queue.Name == last.queue && queue.Consumed {
			return dead // Nobody consumes a wait queue, so its name misleads.
		}
		if queue.Name == last.queue || ladderOf(queue.Name) != ladder {
			continue
		}
		exchange, key, known := e.routeAfter(death{queue: queue.Name, key: last.key, routed: last.routed})
		if !known {
			continue
		}
		work := e.reached(exchange, key)
		if leadsToErrors(queue.Name, exchange, key, work) {
			continue
		}
		agreed = agreed && len(work) == 1 && ladderOf(work[0]) != ladder && (!found.waited || found.queue == work[0]) &&
			!numberedAfter(queue.Name, work[0], last.queue)
		if !found.waited {
			found = afterWait(deaths, exchange, key, work)
		}
	}
	switch {
	case found.waited && agreed:
		return found
	case found.waited, e.namedAfterAnother(last.queue):
		return dead.unplaced()
	}
	// Only a word in its name speaks of a wait. It may well do the work, and have had no consumer for too long.
	return unlessItWouldBlock(last, dead)
}

// namedAfterAnother reports whether a queue's name begins or ends with another's, as jobs.wait and retry.jobs do.
func (e evidence) namedAfterAnother(queue string) bool {
	for at := 1; at < len(queue); at++ {
		if e.hasQueue(queue[:at]) || e.hasQueue(queue[at:]) {
			return true
		}
	}
	return false
}

// numberedAfter reports whether a wait queue shares a number with its work queue that the queue last lacks.
// So retry.shard.1, which leads to shard.1, is no earlier step of retry.shard.2.
func numberedAfter(wait, work, last string) bool {
	numbers := func(name string) []string {
		return strings.FieldsFunc(name, func(r rune) bool { return r < '0' || r > '9' })
	}
	return slices.ContainsFunc(numbers(work), func(number string) bool {
		return slices.Contains(numbers(wait), number) && !slices.Contains(numbers(last), number)
	})
}

// ladder is what the names of a series of wait queues share, on both sides of a step's number or delay.
type ladder struct{ before, after string }

// ladderOf is jobs.wait. for jobs.wait.3 and jobs.wait.30s. A number tells work apart and not steps if it comes before the word
// that names a wait, as in shard2.retry, or belongs to another word, as in retry.tenant2. Such a queue is a ladder of its own.
func ladderOf(queue string) ladder {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	end := strings.LastIndexAny(queue, digits) + 1
	before := strings.TrimRight(queue[:end], digits)
	lower := strings.ToLower(before)
	inOtherWord := strings.TrimRight(lower, letters) != lower &&
		!slices.ContainsFunc(waitWords[:], func(word string) bool { return strings.HasSuffix(lower, word) })
	if !IsWaitQueue(before) || inOtherWord {
		return ladder{before: queue}
	}
	return ladder{before, strings.TrimLeft(queue[end:], letters)}
}

// unlessItWouldBlock is dead, where only names say that the queue of that death does the work. A requeue gives no TTL back,
// so if the names misled, a message that expired by its own would stay at the head of a wait queue for ever.
func unlessItWouldBlock(expiry death, dead failure) failure {
	if expiry.ownTTL && dead.queue == expiry.queue {
		return dead.unplaced()
	}
	return dead
}

// leadsToErrors goes by the names of the queues that a dead-letter route reaches or, if there are none, by the route's own.
// A queue called failed-payments is no error queue to failed-payments.30s, which is named after it.
func leadsToErrors(from, exchange, key string, reached []string) bool {
	if len(reached) == 0 {
		reached = []string{exchange, key}
	}
	return slices.ContainsFunc(reached, func(name string) bool { return !strings.Contains(from, name) && IsErrorQueue(name) })
}
