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
		return unlessItWouldBlock(wait, dead)
	case stayed && namedAsWait:
		return failure{} // It was found in its work queue, and has not failed there.
	case stayed, !namedAsWait && toErrors && e.movedUnrecorded():
		return dead // It expired into a dead-letter queue.
	case !namedAsWait && toErrors:
		return unlessItWouldBlock(wait, dead) // Another tool has taken it from a dead-letter queue, or so the name suggests.
	}
	// If the work queue has been deleted, the route leads nowhere, and a requeue skips the message.
	found := failure{exchange: exchange, key: key, routed: true, reason: "failed", time: wait.time, count: 1, waited: true}
	if len(next) == 1 {
		found.queue = next[0]
	}
	for _, d := range deaths {
		if !d.rejected() {
			found.count += min(d.count, math.MaxInt32-found.count)
		}
	}
	return found
}

// unlessItWouldBlock is dead, where only names say that the queue of that death does the work. A requeue gives no TTL back,
// so if the names misled, a message that expired by its own would stay at the head of a wait queue for ever.
func unlessItWouldBlock(expiry death, dead failure) failure {
	if expiry.ownTTL && dead.queue == expiry.queue {
		return failure{reason: dead.reason, time: dead.time, count: dead.count}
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
