package cli

import (
	"cmp"
	"encoding/base64"

	"github.com/alecthomas/kong"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

type publishFlags struct {
	Exchange    *string `arg:"" optional:"" help:"Which exchange. Leave it out with --to-queue."`
	RoutingKey  string  `placeholder:"KEY" help:"The routing key (default with --to-queue: the queue's name)."`
	Body        *string `placeholder:"TEXT" xor:"body" help:"The body. Without this or --body-file, it is read from standard input."`
	BodyFile    *string `placeholder:"FILE" xor:"body" help:"A file that holds the body."`
	ContentType string  `placeholder:"TYPE" help:"The content type."`
	Header      given   `sep:"none" placeholder:"NAME=TEXT" help:"A header. Repeat it for more; NAME:=JSON gives another type."`
	Property    given   `sep:"none" placeholder:"NAME=TEXT" help:"A property, such as correlation_id=7a or priority:=5. Repeat it for more."`
	messageIDFlag
}

func publishVerb() *verb {
	spec, flags := protocol.MessagesPublish.Spec, &publishFlags{}
	v := &verb{
		words: spec.Verb, group: groupAct, summary: "Publish one message, persistent and confirmed.",
		example:    `warrener publish shop --routing-key order.created --body '{"id":7}'`,
		parameters: newParameters(spec.Request, "messages", "wait"), run: flags.run,
	}
	v.flags = kong.Plugins{flags, v.parameters.values.Interface()}
	return v
}

func (f *publishFlags) run(s *session) error {
	headers, badHeader := pairs("header", f.Header)
	properties, badProperty := pairs("property", f.Property)
	options, badID := f.options()
	if err := cmp.Or(badHeader, badProperty, badID); err != nil {
		return err
	}
	body, err := f.body(s)
	if err != nil {
		return err
	}
	properties["delivery_mode"] = cmp.Or[any](properties["delivery_mode"], amqp.Persistent)
	if f.ContentType != "" {
		properties["content_type"] = f.ContentType
	}
	decoded, err := s.verb.parameters.decode(object{"messages": []object{{
		"routing_key": f.RoutingKey, "properties": properties, "headers": headers,
		"body": base64.StdEncoding.EncodeToString(body), "body_encoding": protocol.BodyBase64,
	}}})
	if err != nil {
		return err
	}
	request := decoded.(protocol.PublishRequest)
	if (f.Exchange == nil) == (request.ToQueue == "") {
		return usageError("give one destination: an exchange or --to-queue")
	}
	request.Messages[0].RoutingKey = cmp.Or(f.RoutingKey, request.ToQueue)
	return s.runCall(call{spec: protocol.MessagesPublish.Spec, target: *cmp.Or(f.Exchange, new("")), request: request}, options)
}

func (f *publishFlags) body(s *session) ([]byte, error) {
	switch {
	case f.Body != nil:
		return []byte(*f.Body), nil
	case f.BodyFile != nil:
		return s.readBody(*f.BodyFile)
	case isTerminal(s.Stdin):
		return nil, usageError("the message has no body").WithHint("give --body or --body-file, or pipe the body in")
	}
	body, err := s.readBody(stdio)
	if err == nil && len(body) == 0 {
		return nil, usageError("standard input is empty").WithHint("--body '' publishes an empty message")
	}
	return body, err
}
