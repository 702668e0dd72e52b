// Command routing sends a message through each type of exchange and shows where it went.
//
// It needs a running agent, and reads WARRENER_AMQP_URL. Start it with
// `go run ./examples/routing`. It removes what it declares.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

type binding struct {
	key       string
	arguments amqp.Table
}

var queues = [...]string{"example.eu", "example.us"}

// Each exchange has one binding for each of the queues.
var exchanges = []struct {
	kind     string
	bindings [len(queues)]binding
}{
	{"direct", [...]binding{{key: "order.eu"}, {key: "order.us"}}},
	{"fanout", [...]binding{{}, {}}},
	{"topic", [...]binding{{key: "*.eu"}, {key: "order.#"}}},
	{"headers", [...]binding{{arguments: amqp.Table{"currency": "EUR"}}, {arguments: amqp.Table{"currency": "USD"}}}},
}

var order = protocol.Message{RoutingKey: "order.eu", Headers: amqp.Table{"currency": "USD"}, Body: []byte("an order")}

func main() {
	config, err := client.ConfigFromEnv()
	if err == nil {
		err = run(context.Background(), config, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, config client.Config, out io.Writer) error {
	agent, err := client.Dial(ctx, config)
	if err != nil {
		return err
	}
	defer agent.Close()
	conn, err := amqp.Dial(cmp.Or(config.URL, "amqp://localhost"))
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	for _, exchange := range exchanges {
		name := "example." + exchange.kind
		if err := declare(channel, name, exchange.kind, exchange.bindings); err != nil {
			return err
		}
		route, err := client.Call(ctx, agent, protocol.RoutesExplain, name,
			protocol.ExplainRequest{RoutingKey: order.RoutingKey, Headers: protocol.Headers(order.Headers)})
		if err != nil {
			return err
		}
		if _, err := client.Call(ctx, agent, protocol.MessagesPublish, name, protocol.PublishRequest{Messages: []protocol.Message{order}}); err != nil {
			return err
		}
		arrived, err := collect(channel)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-7s  explained %v, arrived in %v\n", exchange.kind, route.Queues, arrived)
	}
	return nil
}

// declare makes exclusive queues and an auto-delete exchange, so that all of it goes with the connection.
func declare(channel *amqp.Channel, exchange, kind string, bindings [len(queues)]binding) error {
	err := channel.ExchangeDeclare(exchange, kind, false, true, false, false, nil)
	for i, queue := range queues {
		_, declareErr := channel.QueueDeclare(queue, false, false, true, false, nil)
		err = cmp.Or(err, declareErr, channel.QueueBind(queue, bindings[i].key, exchange, false, bindings[i].arguments))
	}
	return err
}

// collect takes the message from each queue that has it, and names those queues.
func collect(channel *amqp.Channel) (arrived []string, err error) {
	for _, queue := range queues {
		_, found, err := channel.Get(queue, true)
		if err != nil {
			return nil, err
		}
		if found {
			arrived = append(arrived, queue)
		}
	}
	return arrived, nil
}
