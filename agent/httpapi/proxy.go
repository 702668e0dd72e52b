// Package httpapi passes commands through to RabbitMQ's management API.
//
// A request stays below /api on the configured host. It cannot take messages
// from a queue, and cannot publish in the agent's name or into the agent's queues.
package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Caller is who sent a request. It has been authorised for the method and the path.
type Caller interface {
	ops.Rights
	// SeesAllVhosts is false if listings must be narrowed to the caller's vhosts.
	SeesAllVhosts() bool
	// SeesAllOf is true of a vhost whose entries stay in a narrowed listing.
	SeesAllOf(vhost string) bool
	// IsAdmin is true for a caller who may use the whole API.
	IsAdmin() bool
}

// Proxy makes requests with the agent's login.
type Proxy struct {
	Management *mgmt.Client
	Names      protocol.Names
	Vhost      string // the control vhost
}

// Forward gives the API's status and response, whatever they are. An error means that there is none.
func (p Proxy) Forward(ctx context.Context, caller Caller, method, rawPath string, body []byte) (status int, response []byte, err error) {
	path, err := ParsePath(rawPath)
	if err != nil {
		return 0, nil, err
	}
	if _, ok := path.match("queues/*/*/get"); ok {
		return 0, nil, protocol.Errorf(protocol.CodeForbidden, "the API's get can destroy a quorum queue's messages and stall a queue").
			WithHint("use `messages.list`, which leaves the queue as it is")
	}
	method = strings.ToUpper(method)
	if vhost, ok := path.match("exchanges/VHOST/*/publish"); ok && method == http.MethodPost {
		body, err = p.checkPublish(ctx, caller, vhost, path.segments[2], body)
		if err != nil {
			return 0, nil, err
		}
	}
	mustNarrow := path.spansVhosts() && !caller.SeesAllVhosts()
	if mustNarrow {
		if err := path.checkNarrowable(); err != nil {
			return 0, nil, err
		}
	}
	answer, err := p.Management.Do(ctx, method, path.String(), body, protocol.MaxReplyBytes)
	if errors.Is(err, protocol.CodeTooLarge) {
		return 0, nil, protocol.AsError(err).WithHint("ask for a page, as in ?page=1&page_size=500, or for fewer columns")
	}
	if err == nil && mustNarrow && answer.Status == http.StatusOK {
		answer.Body, err = narrow(answer.Body, caller)
	}
	if !caller.IsAdmin() {
		answer.Body = hidePasswords(answer.Body)
	}
	return answer.Status, answer.Body, err
}
