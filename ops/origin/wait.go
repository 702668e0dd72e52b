package origin

import (
	"math"
	"slices"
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
	if slices.Contains(next, wait.queue) {
		next = slices.DeleteFunc(slices.Clone(next), func(queue string) bool { return queue == wait.queue })
	}
	rejected := slices.ContainsFunc(deaths, death.rejected)
	stayed := cameStraight || slices.Contains(next, e.arrival.queue)
	switch {
	case len(next) == 0, rejected && (stayed || slices.Contains(next, dead.queue)):
		return dead
	case stayed && namedAsWait && !slices.ContainsFunc(next, IsErrorQueue):
		return failure{} // It was found in its work queue, and has not failed there.
	case stayed, !namedAsWait && slices.ContainsFunc(next, IsErrorQueue):
		return dead // It expired into a dead-letter queue, whatever has taken it from there.
	}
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
