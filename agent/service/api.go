package service

import (
	"context"
	"encoding/json"

	"github.com/warrener/warrener/agent/httpapi"
	"github.com/warrener/warrener/protocol"
)

// bindAPI passes a method through to the management API, whose bodies are JSON whatever the command's encoding.
func (s *Service) bindAPI(method protocol.Method[protocol.Raw, protocol.Raw]) handler {
	return handler{
		spec:   method.Spec,
		decode: func(codec protocol.Codec, body []byte) (any, error) { return toJSON(codec, body) },
		run: func(ctx context.Context, c *Command) Outcome {
			proxy := httpapi.Proxy{Management: s.config.Management.Reserving(c.call.Reserve), Names: s.config.Names, Vhost: s.config.Vhost}
			status, response, err := proxy.Forward(ctx, c.caller, method.Name, c.call.Target, c.request.(protocol.Raw))
			if err != nil {
				return Failed(err)
			}
			return Outcome{status: status, Result: fromJSON(c.given.Codec, response)}
		},
	}
}

func toJSON(codec protocol.Codec, body []byte) (protocol.Raw, error) {
	if codec == protocol.JSON || len(body) == 0 {
		return body, protocol.GuardJSON(body)
	}
	var document protocol.Document
	err := codec.Unmarshal(body, &document)
	return protocol.Raw(document.RawMessage), err
}

// fromJSON gives a response as a result. One that is no JSON, such as a proxy's error page, becomes a msgpack string.
func fromJSON(codec protocol.Codec, response []byte) any {
	switch {
	case codec == protocol.JSON || len(response) == 0:
		return protocol.Raw(response)
	case json.Valid(response):
		return protocol.Document{RawMessage: response}
	}
	return string(response)
}
