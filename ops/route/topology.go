package route

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

const (
	maxAge = 5 * time.Second
	// After this many single look-ups, reading the whole vhost is likely to be cheaper.
	maxLookups = 64
	// maxRoutes bounds the routes that are remembered, since each message may have a key of its own.
	maxRoutes = 1024
)

// way is how a message is published.
type way struct{ exchange, key string }

// topology is the part of a vhost that a Router has needed so far.
type topology struct {
	client *mgmt.Client
	vhost  string

	loaded    time.Time
	exchanges map[string]*exchange // nil for one that does not exist
	queues    map[string]bool
	whole     bool           // the maps hold the whole vhost
	routes    map[way]Result // those worked out so far that no header has a say in
}

func (t *topology) expire() {
	if time.Since(t.loaded) > maxAge {
		t.exchanges, t.queues, t.routes, t.whole = nil, nil, nil, false
	}
}

// prepare comes before a look-up that the maps cannot answer.
func (t *topology) prepare(ctx context.Context) error {
	if t.exchanges == nil {
		t.exchanges, t.queues, t.routes, t.loaded = map[string]*exchange{}, map[string]bool{}, map[way]Result{}, time.Now()
	}
	if t.whole || len(t.exchanges)+len(t.queues) < maxLookups {
		return nil
	}
	return t.loadWhole(ctx)
}

func (t *topology) exchange(ctx context.Context, name string) (*exchange, error) {
	if x, known := t.exchanges[name]; known {
		return x, nil
	}
	if err := t.prepare(ctx); err != nil || t.whole {
		return t.exchanges[name], err
	}
	var definition protocol.Exchange
	var bindings []protocol.Binding
	var group errgroup.Group
	group.Go(func() (err error) { definition, err = t.client.Exchange(ctx, t.vhost, name); return err })
	group.Go(func() (err error) { bindings, err = t.client.Bindings(ctx, t.vhost, name); return err })
	switch err := group.Wait(); {
	case err == nil:
		t.exchanges[name] = newExchange(definition, bindings)
	case errors.Is(err, protocol.CodeExchangeNotFound):
		t.exchanges[name] = nil
	default:
		return nil, err
	}
	return t.exchanges[name], nil
}

func (t *topology) hasQueue(ctx context.Context, name string) (bool, error) {
	if exists, known := t.queues[name]; known {
		return exists, nil
	}
	if err := t.prepare(ctx); err != nil || t.whole {
		return t.queues[name], err
	}
	exists, err := t.client.QueueExists(ctx, t.vhost, name)
	if err == nil {
		t.queues[name] = exists
	}
	return exists, err
}

func (t *topology) loadWhole(ctx context.Context) error {
	var definitions []protocol.Exchange
	var bindings []protocol.Binding
	var group errgroup.Group
	group.Go(func() (err error) { definitions, err = t.client.Exchanges(ctx, t.vhost); return err })
	group.Go(func() (err error) { bindings, err = t.client.AllBindings(ctx, t.vhost); return err })
	if err := group.Wait(); err != nil {
		return err
	}
	bySource := map[string][]protocol.Binding{}
	for _, binding := range bindings {
		bySource[binding.Source] = append(bySource[binding.Source], binding)
	}
	t.exchanges, t.queues, t.whole, t.loaded = map[string]*exchange{}, map[string]bool{}, true, time.Now()
	clear(t.routes)
	for _, definition := range definitions {
		t.exchanges[definition.Name] = newExchange(definition, bySource[definition.Name])
	}
	for _, implied := range bySource[""] {
		t.queues[implied.Destination] = true
	}
	return nil
}
