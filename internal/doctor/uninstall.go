package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Object is a queue or an exchange that Warrener declared.
type Object struct {
	Vhost string `json:"vhost"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	// Messages counts the users' messages in it.
	Messages int `json:"messages,omitempty"`

	forUsers bool // it is a queue for users' messages
	classic  bool
}

const (
	kindQueue    = "queue"
	kindExchange = "exchange"
)

func (o Object) String() string { return fmt.Sprintf("%s %q in vhost %q", o.Kind, o.Name, o.Vhost) }

// Inventory is what an uninstall would do.
type Inventory struct {
	Remove []Object
	// Keep are the queues that hold users' messages, and were not named to be discarded.
	Keep []Object
	// OtherVhosts each have an agent of their own set up, under the same name. Nothing in them is touched.
	OtherVhosts []string
}

// Inventory finds what Warrener declared in the vhosts that the login sees. It fails while an agent or an
// operation runs. discard names the queues of discardVhost that are to go even though they hold users' messages.
func (s *Site) Inventory(ctx context.Context, discardVhost string, discard []string) (Inventory, error) {
	if err := s.management.Verify(ctx, s.names); err != nil {
		return Inventory{}, err
	}
	objects, otherVhosts, err := s.findObjects(ctx)
	if err != nil {
		return Inventory{}, err
	}
	for _, name := range discard {
		if !slices.ContainsFunc(objects, func(o Object) bool { return o.forUsers && o.Vhost == discardVhost && o.Name == name }) {
			return Inventory{}, protocol.Errorf(protocol.CodeQueueNotFound, "Warrener keeps no messages in a queue %q in vhost %q", name, discardVhost)
		}
	}
	inventory := Inventory{Remove: []Object{}, Keep: []Object{}, OtherVhosts: otherVhosts}
	for _, object := range objects {
		if object.forUsers {
			err := s.in(ctx, object.Vhost, func(conn *broker.Conn) (err error) {
				object.Messages, err = countAtRest(conn, object)
				return err
			})
			if err != nil {
				return Inventory{}, err
			}
		}
		if object.Messages > 0 && (object.Vhost != discardVhost || !slices.Contains(discard, object.Name)) {
			inventory.Keep = append(inventory.Keep, object)
		} else {
			inventory.Remove = append(inventory.Remove, object)
		}
	}
	return inventory, nil
}

func (s *Site) findObjects(ctx context.Context) (objects []Object, otherVhosts []string, err error) {
	if err := s.requireNoAgent(ctx); err != nil {
		return nil, nil, err
	}
	exchanges, err := s.management.Exchanges(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	queues, err := s.management.DefinedQueues(ctx, "")
	if err != nil {
		return nil, nil, err
	}

	otherVhosts, otherNames := s.otherDeployments(exchanges)
	mayBeOurs := func(vhost, name string) bool {
		fits := func(names protocol.Names) bool {
			return names.Declares(name) || names.OwnsExchange(name) || strings.HasPrefix(name, names.To(""))
		}
		return fits(s.names) && !slices.Contains(otherVhosts, vhost) && !slices.ContainsFunc(otherNames, fits)
	}

	isLockOrScratch := regexp.MustCompile(s.names.Pattern() + `lock\.(scratch\.)?[0-9a-f]{32}$`).MatchString
	for _, queue := range queues {
		object := Object{Vhost: queue.Vhost, Kind: kindQueue, Name: queue.Name, classic: queue.Type == mgmt.Classic}
		object.forUsers = s.names.Declares(queue.Name) && !s.names.OwnsQueue(queue.Name)
		switch {
		case !mayBeOurs(queue.Vhost, queue.Name):
		case isLockOrScratch(queue.Name) && queue.Exclusive:
			return nil, nil, stillRunning("an agent or an operation is running: it holds the lock %q in vhost %q", queue.Name, queue.Vhost)
		case object.forUsers, isLockOrScratch(queue.Name), queue.Vhost == s.Vhost() && slices.Contains(s.names.AgentQueues(), queue.Name):
			objects = append(objects, object)
		}
	}
	for _, exchange := range exchanges {
		if !mayBeOurs(exchange.Vhost, exchange.Name) {
			continue
		}
		ours, err := s.ownsExchange(ctx, exchange)
		if err != nil {
			return nil, nil, err
		}
		if ours {
			objects = append(objects, Object{Vhost: exchange.Vhost, Kind: kindExchange, Name: exchange.Name})
		}
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(a.Vhost, b.Vhost) })
	return objects, otherVhosts, nil
}

// otherDeployments finds, by their control exchanges, the vhosts that have an agent of our name set up,
// and the deployments whose names could be taken for ours, as those of one called warrener.saved could.
func (s *Site) otherDeployments(exchanges []protocol.Exchange) (vhosts []string, lookAlikes []protocol.Names) {
	vhosts = []string{}
	for _, exchange := range exchanges {
		names := protocol.Names(exchange.Name[:max(strings.LastIndex(exchange.Name, "."), 0)])
		switch {
		case exchange.Name != names.Control() || exchange.Type != amqp.ExchangeTopic:
		case names == s.names && exchange.Vhost != s.Vhost():
			vhosts = append(vhosts, exchange.Vhost)
		case strings.HasPrefix(string(names), string(s.names)+"."):
			lookAlikes = append(lookAlikes, names)
		}
	}
	return vhosts, lookAlikes
}

func (s *Site) ownsExchange(ctx context.Context, exchange protocol.Exchange) (bool, error) {
	if s.names.OwnsExchange(exchange.Name) {
		return exchange.Vhost == s.Vhost(), nil
	}
	if !strings.HasPrefix(exchange.Name, s.names.To("")) || exchange.Type != amqp.ExchangeFanout {
		return false, nil
	}
	bindings, err := s.management.Bindings(ctx, exchange.Vhost, exchange.Name)
	leadsToItsQueue := func(binding protocol.Binding) bool { return s.names.To(binding.Destination) == exchange.Name }
	return len(bindings) == 0 || slices.ContainsFunc(bindings, leadsToItsQueue), err
}

func (s *Site) requireNoAgent(ctx context.Context) error {
	return s.in(ctx, "", func(conn *broker.Conn) error {
		state, err := conn.Count(s.names.Commands())
		switch {
		case errors.Is(err, protocol.CodeQueueNotFound):
			return nil
		case state.Consumers > 0:
			return stillRunning("an agent is running in vhost %q", s.Vhost())
		}
		return err
	})
}

func stillRunning(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeQueueBusy, format, args...).WithHint("stop every agent and let operations end; then uninstall again")
}

// countAtRest refuses a queue with a consumer, who may hold messages that the count leaves out.
func countAtRest(conn *broker.Conn, queue Object) (int, error) {
	state, err := conn.Count(queue.Name)
	if state.Consumers > 0 {
		return 0, stillRunning("%v has a consumer", queue)
	}
	return state.Messages, err
}

// Remove deletes the objects of an Inventory, and returns those that it has deleted. It looks again for an
// agent, and for messages that have arrived, since the user may have taken long to answer.
func (s *Site) Remove(ctx context.Context, objects []Object) (removed []Object, err error) {
	removed = []Object{}
	if _, _, err := s.findObjects(ctx); err != nil {
		return removed, err
	}
	for len(objects) > 0 && err == nil {
		vhost := objects[0].Vhost
		err = s.in(ctx, vhost, func(conn *broker.Conn) error {
			for ; len(objects) > 0 && objects[0].Vhost == vhost; objects = objects[1:] {
				if err := remove(conn, objects[0]); err != nil {
					return err
				}
				removed = append(removed, objects[0])
			}
			return nil
		})
	}
	return removed, err
}

func remove(conn *broker.Conn, object Object) error {
	if object.forUsers {
		messages, err := countAtRest(conn, object)
		if err != nil {
			return err
		}
		if messages > object.Messages {
			return stillRunning("messages have arrived in %v", object)
		}
	}
	return broker.Explain(conn.Request(func(channel *amqp.Channel) error {
		if object.Kind == kindExchange {
			return channel.ExchangeDelete(object.Name, false, false)
		}
		// Only a classic queue can be deleted on the condition that it is empty.
		_, err := channel.QueueDelete(object.Name, false, object.forUsers && object.classic && object.Messages == 0, false)
		return err
	}))
}
