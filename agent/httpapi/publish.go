package httpapi

import (
	"cmp"
	"context"
	"errors"
	"unicode/utf8"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/route"
	"github.com/warrener/warrener/protocol"
)

// checkPublish applies the rules of messages.publish to the API's own. RabbitMQ would take
// the agent's name as a valid user_id here, which is enough to forge a command or a journal entry.
//
// It returns the body as it was understood, so that a repeated key cannot be read in two ways.
func (p Proxy) checkPublish(ctx context.Context, caller Caller, vhost, exchange string, body []byte) ([]byte, error) {
	if !utf8.Valid(body) { // Decoding would alter the payload.
		return nil, protocol.Errorf(protocol.CodeBadRequest, "not valid JSON: the text is not UTF-8")
	}
	var request map[string]any
	if err := protocol.JSON.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	key, hasKey := request["routing_key"].(string)
	properties, hasProperties := object(request["properties"])
	plain, hasHeaders := object(properties["headers"])
	if !hasKey || !hasProperties || !hasHeaders {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "routing_key must be a string, and properties and its headers must be objects")
	}
	if _, claims := properties["user_id"]; claims {
		return nil, protocol.Errorf(protocol.CodeForbidden, "the agent does not publish a user_id that a caller supplied").
			WithHint("leave user_id out of properties")
	}
	if exchange == mgmt.DefaultExchange {
		exchange = ""
	}
	if err := p.checkRoute(ctx, caller, vhost, exchange, key, plain); err != nil {
		return nil, err
	}
	return protocol.JSON.Marshal(request)
}

// object also takes nothing, and the empty list that RabbitMQ itself writes for an empty object.
func object(value any) (map[string]any, bool) {
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		return nil, true
	}
	fields, ok := value.(map[string]any)
	return fields, ok
}

func (p Proxy) checkRoute(ctx context.Context, caller Caller, vhost, exchange, key string, plain protocol.Headers) error {
	if err := caller.MayPublish(vhost, exchange, key); err != nil {
		return err
	}
	headers, err := plain.Table()
	if err != nil {
		return err
	}
	result, err := route.New(p.Management, vhost).Route(ctx, exchange, key, headers)
	if errors.Is(err, protocol.CodeExchangeNotFound) {
		return nil // The API says so itself.
	}
	if own := result.Own(p.Names); own != "" && vhost == p.Vhost {
		return protocol.Errorf(protocol.CodeForbidden, "the message would reach %q, which is the agent's own", own)
	}
	return cmp.Or(err, caller.MayPublish(vhost, exchange, key, result.Queues...))
}
