package watch

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/agent/link"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/internal/pause"
	"github.com/warrener/warrener/protocol"
)

// The known kinds are one message in a queue that holds only one, so that the next replica to watch goes on from them.
const (
	kindsType, kindsVersion = "warrener.kinds", 1
	saveInterval            = time.Second
	storePatience           = 10 * time.Second
)

type savedKinds struct {
	Version int                    `json:"version"`
	Vhosts  map[string]*vhostKinds `json:"vhosts"`
}

func (w *Watcher) declareKinds(channel *amqp.Channel) error {
	_, err := channel.QueueDeclare(w.Names.Kinds(), true, false, false, false,
		amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueMaxLenArg: int64(1)})
	return err
}

// loadKinds gives the saved kinds. Without them it gives none, so that what the queues hold now counts as known.
func (w *Watcher) loadKinds(ctx context.Context) *kinds {
	// Fetching the message uses up one of its deliveries, so it is saved anew.
	known := &kinds{vhosts: map[string]*vhostKinds{}, unsaved: true}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	conn, err := w.Dialer.Dial(ctx, "", "kinds")
	if err == nil {
		defer conn.Close()
		defer conn.AbortAfter(ctx, 0)()
		err = conn.WithChannel(func(channel *amqp.Channel) error { return w.fetchKinds(channel, known) })
	}
	if err != nil {
		w.Log.Warn("cannot load the known kinds of dead letter, so those that came while nobody watched are not announced", "error", broker.Explain(err))
	}
	return known
}

// fetchKinds takes the last message. One that was fetched while its successor arrived may still be before it.
func (w *Watcher) fetchKinds(channel *amqp.Channel, into *kinds) error {
	err := w.declareKinds(channel)
	for found := true; found && err == nil; {
		var d amqp.Delivery
		var saved savedKinds
		d, found, err = channel.Get(w.Names.Kinds(), false)
		ours := found && d.Type == kindsType && d.UserId == w.Dialer.User() && !link.DeadLettered(d.Headers)
		if ours && json.Unmarshal(d.Body, &saved) == nil && saved.Version == kindsVersion && saved.Vhosts != nil {
			into.vhosts = saved.Vhosts
		}
	}
	return err
}

// keepSaved saves the kinds whenever they have changed, and a last time when ctx has ended.
func (w *Watcher) keepSaved(ctx context.Context, known *kinds) {
	writes := link.New(w.Dialer, "kinds", w.declareKinds)
	defer writes.Close()
	for last, failing := false, false; !last; {
		last = pause.For(ctx, saveInterval) != nil
		if errors.Is(context.Cause(ctx), protocol.CodeBrokerUnavailable) {
			return // The lock was lost, and another replica may have saved since.
		}
		err := w.save(context.WithoutCancel(ctx), writes, known)
		if err != nil && !failing {
			w.Log.Warn("cannot save the known kinds of dead letter; some may be announced again after a restart", "error", err)
		}
		failing = err != nil
	}
}

func (w *Watcher) save(ctx context.Context, writes *link.Link, known *kinds) error {
	body, err := known.takeUnsaved()
	if body == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience/4)
	defer cancel()
	conn, err := writes.Conn(ctx)
	if err == nil {
		defer conn.AbortAfter(ctx, 0)() // An alarm blocks the write itself.
		_, err = writes.Publish(ctx, broker.Message{Key: w.Names.Kinds(), Publishing: amqp.Publishing{
			Type: kindsType, UserId: w.Dialer.User(), ContentType: string(protocol.JSON), DeliveryMode: amqp.Persistent, Body: body,
		}})
	}
	known.mutex.Lock()
	defer known.mutex.Unlock()
	known.unsaved = known.unsaved || err != nil
	return err
}

// takeUnsaved encodes the kinds, or gives nil if they have not changed since it last did.
func (k *kinds) takeUnsaved() ([]byte, error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if !k.unsaved {
		return nil, nil
	}
	k.unsaved = false
	return json.Marshal(savedKinds{kindsVersion, k.vhosts})
}
