package origin

import (
	"cmp"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Team is a convention that a team has made up for itself, as the configuration file gives it.
type Team struct {
	Name        string   `json:"name" help:"Shown as the origin's convention."`
	QueueHeader string   `json:"queue_header,omitempty" help:"The header that names the queue where a message failed. A requeue removes it."`
	ErrorHeader string   `json:"error_header,omitempty" help:"The header that holds the error's text. A requeue removes it."`
	Reset       []string `json:"reset,omitempty" help:"Further headers that a requeue removes, such as a count of attempts."`
}

// team is the first whose queue header the message has, or else the first whose error header it has.
func (e evidence) team() *Team {
	i := slices.IndexFunc(e.teams, func(t Team) bool { return t.QueueHeader != "" && has(e.Headers, t.QueueHeader) })
	if i < 0 {
		i = slices.IndexFunc(e.teams, func(t Team) bool { return t.ErrorHeader != "" && has(e.Headers, t.ErrorHeader) })
	}
	if i < 0 {
		return nil
	}
	return &e.teams[i]
}

// overrule puts the team's record in the place of found, which is the framework's or else dead, the broker's.
func (t *Team) overrule(found failure, headers amqp.Table, dead failure, deaths []death) failure {
	if t.ErrorHeader != "" {
		found.error = cmp.Or(text(headers[t.ErrorHeader]), found.error)
	}
	queue := name(headers[t.QueueHeader])
	if t.QueueHeader == "" || queue == "" || queue == found.queue {
		return found
	}
	recorded := failure{queue: queue, error: found.error}
	if found.queue == "" {
		recorded.exchange, recorded.key, recorded.routed = found.exchange, found.key, found.routed
	}
	return reconcile(&recorded, dead, deaths)
}

func (t *Team) reset(headers amqp.Table) {
	remove(headers, t.Reset...)
	for _, header := range [...]string{t.QueueHeader, t.ErrorHeader} {
		if header != "" {
			delete(headers, header)
		}
	}
}
