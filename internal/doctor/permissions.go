package doctor

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
)

// maxProbedQueues bounds the questions, since RabbitMQ logs each refusal.
const maxProbedQueues = 50

// prober asks the broker itself what a login may do, which works with any kind of user and any tag.
// RabbitMQ checks permissions, by name, before it looks for what a request names. So each question is a
// request about something that does not exist, and changes nothing.
type prober struct {
	conn    *broker.Conn
	nothing string // one of Warrener's own names, which nothing has
	err     error  // the first failure that was no answer
}

// refusal is RabbitMQ's reason for forbidding the request that ended with err, or empty.
func (p *prober) refusal(err error) string {
	if broker.Refused(err, amqp.AccessRefused) {
		return err.Error()
	}
	if p.err == nil && p.conn.IsClosed() {
		p.err = p.conn.Err()
	}
	return ""
}

// unbinding needs write on the destination and, once that is granted, read on the source.
func (p *prober) unbinding(destination, source string) string {
	return p.refusal(p.conn.Request(func(channel *amqp.Channel) error {
		return channel.ExchangeUnbind(destination, p.nothing, source, false, nil)
	}))
}

func (p *prober) mayWrite(name string) bool {
	reason := p.unbinding(name, p.nothing)
	return reason == "" || strings.Contains(reason, p.nothing)
}

func (s *Site) checkPermissions(ctx context.Context, conn *broker.Conn, queues []string) (Finding, error) {
	p := &prober{conn: conn, nothing: s.names.Lock("doctor\x00" + rand.Text())}
	own := s.names.Pattern()
	var lacks []string
	var configure, write, read []string // the patterns to add

	if p.refusal(conn.DeclareMarker(p.nothing, nil)) != "" {
		lacks, configure = append(lacks, "configure on "+own+", so it can look but change no queue"), append(configure, own)
	} else {
		p.err = broker.Explain(conn.DeleteMarker(p.nothing))
	}
	if !p.mayWrite(mgmt.DefaultExchange) {
		lacks, write = append(lacks, "write on amq.default, which sending to a queue needs"), append(write, exactly(mgmt.DefaultExchange))
	}
	if p.unbinding(p.nothing, p.nothing) != "" {
		lacks = append(lacks, "write or read on "+own+", which a requeue and a rotation need")
		write, read = append(write, own), append(read, own)
	} else {
		// Only a login that may write somewhere can be asked about reading.
		var unreadable []string
		for _, queue := range queues[:min(len(queues), maxProbedQueues)] {
			if p.unbinding(p.nothing, queue) != "" {
				unreadable, read = append(unreadable, queue), append(read, exactly(queue))
			}
		}
		if unreadable != nil {
			lacks = append(lacks, "read on "+someOf(unreadable))
		}
	}
	vhost := conn.Config.Vhost
	if lacks == nil {
		return passed("permissions", "user %q may lock queues and send messages in vhost %q", conn.User, vhost), p.err
	}

	finding := Finding{
		Check: "permissions", Level: Warning, Mend: "if it is to do more, add to its permissions",
		Message: fmt.Sprintf("in vhost %q, user %q lacks %s", vhost, conn.User, strings.Join(lacks, "; and ")),
	}
	present, known := s.management.WrittenPermissions(ctx, vhost, conn.User)
	if !known {
		present = mgmt.WrittenPermissions{Write: ".*", Read: ".*"}
		configure, write, read = []string{own}, nil, nil
		finding.Mend = "if it is to do more, set these permissions; they replace its present ones, which only an administrator can read, " +
			"and .* may be narrowed to the names that it works with"
	}
	finding.Commands = []Command{rabbitmqctl("set_permissions", "-p", vhost, "--", conn.User,
		widen(present.Configure, configure), widen(present.Write, write), widen(present.Read, read))}
	return finding, p.err
}

func exactly(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }

// widen adds alternatives to a permission's pattern. The empty pattern allows nothing, and must not become an alternative.
func widen(pattern string, more []string) string {
	if pattern != "" {
		more = append([]string{pattern}, more...)
	}
	return strings.Join(more, "|")
}
