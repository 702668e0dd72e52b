package access

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// discreetly replaces a refusal that may name a queue which is hidden from the caller.
func (c *Caller) discreetly(job protocol.Job, refusal error) error {
	if refusal != nil && len(c.hiddenQueues(job)) > 0 {
		return c.refuseJob(job.Job)
	}
	return refusal
}

func (c *Caller) refuseJob(id string) error {
	return c.forbidden("may not use the queues of job %s", id)
}

// hiddenQueues are the destinations of someone else's job that the caller's listings leave out.
func (c *Caller) hiddenQueues(job protocol.Job) []string {
	if job.Caller == c.user {
		return nil
	}
	there, vhost := c, cmp.Or(job.ToVhost, job.Vhost)
	if job.ToBroker != "" {
		there = c.elsewhere()
	}
	queues := slices.AppendSeq([]string{job.ToQueue}, maps.Keys(cmp.Or(job.Result, &protocol.Counts{}).Destinations))
	return slices.DeleteFunc(queues, func(queue string) bool { return queue == "" || there.SeesQueue(vhost, queue) })
}

// Hidden stands in an answer for the name of a queue that the caller's listings leave out.
const Hidden = "(hidden)"

// Hide takes a queue's name out of an error's text.
func Hide(text, queue string) string { return strings.ReplaceAll(text, strconv.Quote(queue), Hidden) }

// Show returns a job without the names of the destinations that are hidden from the caller.
func (c *Caller) Show(job protocol.Job) protocol.Job {
	hidden := c.hiddenQueues(job)
	if len(hidden) == 0 {
		return job
	}
	if slices.Contains(hidden, job.ToQueue) {
		job.ToQueue = Hidden
	}
	if job.Result != nil {
		counts := *job.Result
		counts.Destinations = map[string]int{}
		for queue, copies := range job.Result.Destinations {
			if slices.Contains(hidden, queue) {
				queue = Hidden
			}
			counts.Destinations[queue] += copies
		}
		job.Result = &counts
	}
	if job.Error != nil {
		job.Error = new(*job.Error)
		for _, queue := range hidden {
			job.Error.Message, job.Error.Hint = Hide(job.Error.Message, queue), Hide(job.Error.Hint, queue)
		}
	}
	return job
}
