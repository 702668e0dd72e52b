package ship

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

// A state's Mail is one of these, then a random word by which its sender knows it.
const (
	mailFailing   = "failing "
	mailRecovered = "recovered "
)

// alarm decides when this replica sends a mail about a transport. Replicas agree
// on one sender through Redis or, while Redis is what fails, through RabbitMQ.
type alarm struct {
	*transport
	bid string // the Mail that this replica tried to record; seeing it there means it won

	decided    bool   // this outage of Redis has its sender
	unrecorded bool   // that is this replica, and Redis does not know yet
	giveUpLock func() // ends the lock that keeps the others from sending too
}

func (a *alarm) consider(ctx context.Context, now *state) {
	if now.cutOff {
		if !a.decided && a.due(now) {
			a.decided = true
			if !a.unrecorded && a.elected(ctx, now) {
				a.unrecorded = true
				a.sendFailing(now)
			}
		}
		return
	}
	a.honourBid(now)
	a.decided = false
	var next string
	switch {
	case a.unrecorded && !now.announced():
		next = mailFailing + rand.Text()
	case a.due(now):
		if errors.Is(a.lock(ctx), protocol.CodeQueueBusy) {
			return // Its holder may have sent the mail while Redis was away, and has yet to record that.
		}
		next = mailFailing + rand.Text()
		a.bid = next
	case now.announced() && now.Problem == "" && now.Owner != "":
		next = mailRecovered + rand.Text()
		a.bid = next
	}
	if next != "" {
		if a.store.swapMail(ctx, now.Mail, next) != nil {
			return // the next state shows whether it happened
		}
		a.honourBid(a.look(ctx))
	}
	a.unrecorded = false
	a.unlock()
}

// announced says that the last mail was about a failure.
func (s *state) announced() bool { return strings.HasPrefix(s.Mail, mailFailing) }

func (a *alarm) due(now *state) bool {
	return now.Problem != "" && !now.Paused && !now.announced() && now.failingFor() >= a.service.mailer.after
}

// honourBid sends the mail that this replica won.
func (a *alarm) honourBid(now *state) {
	if a.bid == "" || a.bid != now.Mail {
		return
	}
	a.bid = ""
	if now.announced() {
		a.sendFailing(now)
	} else {
		a.send("has recovered", "is working again.", now)
	}
}

// elected picks the sender without Redis: whoever gets a lock in RabbitMQ, or failing that the last known owner.
func (a *alarm) elected(ctx context.Context, last *state) bool {
	err := a.lock(ctx)
	return err == nil || !errors.Is(err, protocol.CodeQueueBusy) && (last.Owner == "" || last.owner() == a.service.instance)
}

// lock fails with queue_busy if another replica has the lock. A replica that gets it keeps it until Redis knows of its mail.
func (a *alarm) lock(ctx context.Context) (err error) {
	if a.giveUpLock != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, managementTime)
	defer cancel()
	a.giveUpLock, err = a.service.locks.TryLock(ctx, "ship mail\n"+a.queue)
	return err
}

func (a *alarm) unlock() {
	if a.giveUpLock != nil {
		a.giveUpLock()
		a.giveUpLock = nil
	}
}

func (a *alarm) sendFailing(now *state) {
	a.send("is failing", fmt.Sprintf("has been failing since %s:\n\n    %s\n\nIts items stay in Redis, and the agent keeps trying.",
		now.FailingSince.time().UTC().Format(time.RFC3339), now.Problem), now)
}

func (a *alarm) send(news, detail string, now *state) {
	a.service.mailer.post(
		fmt.Sprintf("%s: transport %s %s", a.service.names, a.queue, news),
		fmt.Sprintf("The transport from the Redis list %s to the RabbitMQ queue %s\n%s\n\nBacklog when last seen: %d\nSent by: %s\n",
			a.store.source(), a.queue, detail, now.Backlog, a.service.instance))
}
