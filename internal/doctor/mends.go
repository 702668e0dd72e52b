package doctor

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// with copies a definition and sets keys in the copy, given as names and values in turn.
func with(definition mgmt.Values, keysAndValues ...any) mgmt.Values {
	changed := mgmt.Values{}
	maps.Copy(changed, definition)
	for pair := range slices.Chunk(keysAndValues, 2) {
		changed[pair[0].(string)] = json.RawMessage(toJSON(pair[1]))
	}
	return changed
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // Only strings, numbers and the broker's own JSON come here.
	return string(text)
}

// ownPolicy gives one queue a policy that outranks the one in force, which stays as it is for all other queues.
func ownPolicy(verb string, queue *mgmt.DefinedQueue, inForce mgmt.Policy, definition mgmt.Values) Command {
	return rabbitmqctl(verb, "-p", queue.Vhost, "--apply-to", "queues", "--priority", strconv.FormatInt(max(inForce.Priority+1, 1), 10),
		"keep-"+queue.Name, exactly(queue.Name), toJSON(definition))
}

// derivedName adds a suffix to a name, within what RabbitMQ allows in a queue's name.
func derivedName(name, suffix string) string {
	name = strings.TrimPrefix(name, "amq.")
	return strings.ToValidUTF8(name[:min(len(name), protocol.MaxName-len(suffix))], "") + suffix
}

// declaration is a definitions file, the one way in which rabbitmqctl declares things. Importing one only adds.
type declaration struct {
	vhost     string
	Queues    []declared `json:"queues,omitempty"`
	Exchanges []declared `json:"exchanges,omitempty"`
	Bindings  []bound    `json:"bindings,omitempty"`
}

type declared struct {
	Vhost      string            `json:"vhost"`
	Name       string            `json:"name"`
	Type       string            `json:"type,omitempty"`
	Durable    bool              `json:"durable"`
	AutoDelete bool              `json:"auto_delete"`
	Arguments  map[string]string `json:"arguments"`
}

type bound struct {
	Vhost           string   `json:"vhost"`
	Source          string   `json:"source"`
	Destination     string   `json:"destination"`
	DestinationType string   `json:"destination_type"`
	RoutingKey      string   `json:"routing_key"`
	Arguments       struct{} `json:"arguments"`
}

// declaration starts with queue, unless that exists. It is a classic queue, which has no delivery limit.
func (v *survey) declaration(queue string) *declaration {
	d := &declaration{vhost: v.conn.Config.Vhost}
	if v.queues[queue] == nil {
		d.Queues = []declared{{Vhost: d.vhost, Name: queue, Durable: true, Arguments: map[string]string{amqp.QueueTypeArg: mgmt.Classic}}}
	}
	return d
}

func (d *declaration) exchange(name string) {
	d.Exchanges = append(d.Exchanges, declared{Vhost: d.vhost, Name: name, Type: amqp.ExchangeFanout, Durable: true, Arguments: map[string]string{}})
}

func (d *declaration) bind(exchange, queue string, keys []string) {
	for _, key := range keys {
		d.Bindings = append(d.Bindings, bound{Vhost: d.vhost, Source: exchange, Destination: queue, DestinationType: "queue", RoutingKey: key})
	}
}

func (d *declaration) commands() []Command {
	if d.Queues == nil && d.Exchanges == nil && d.Bindings == nil {
		return nil
	}
	command := rabbitmqctl("import_definitions")
	command.Input = toJSON(d)
	return []Command{command}
}
