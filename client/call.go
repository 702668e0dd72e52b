package client

import (
	"context"
	"net/http"
	"reflect"

	"github.com/warrener/warrener/protocol"
)

// Option changes one call. Callbacks run on the caller's goroutine.
type Option func(*Command)

// OnProgress has report called with the counts so far; for a job they hold its id.
func OnProgress(report func(protocol.Counts)) Option {
	return func(c *Command) { c.OnProgress = report }
}

// OnPage has take called with each page of messages.export. The agent sends no
// faster than take returns, and an error from take ends the call.
func OnPage(take func(protocol.Page) error) Option {
	return func(c *Command) { c.OnPage = take }
}

// MessageID sets the idempotency key: a repeat gets the first command's outcome and runs nothing.
func MessageID(id string) Option {
	return func(c *Command) { c.MessageID = id }
}

// CancelJob makes the end of ctx cancel the command's job. The call then still
// waits for the final reply, so that its counts are exact.
func CancelJob() Option {
	return func(c *Command) { c.CancelJob = true }
}

// Call runs a method and waits for its result. With an error, the result holds
// what had been done, if work had begun. When ctx ends the waiting stops but a
// job does not, unless CancelJob is given.
func Call[Req, Res any](ctx context.Context, c *Client, method protocol.Method[Req, Res], target string, request Req,
	options ...Option,
) (Res, error) {
	var result Res
	reply, err := c.Send(ctx, method.Spec, target, request, options...)
	if unread := reply.Decode(&result); err == nil {
		err = unread
	}
	return result, err
}

// Start begins a job and returns its id without waiting for its end.
func Start[Req, Res any](ctx context.Context, c *Client, method protocol.Method[Req, Res], target string, request Req,
	options ...Option,
) (jobID string, err error) {
	if !method.IsJob(request) {
		return "", protocol.Errorf(protocol.CodeBadRequest, "this %s command is not a job, so it cannot be started", method.Name).
			WithHint("use Call")
	}
	reply, err := c.Send(ctx, method.Spec, target, withField(request, "Wait", new(false)), options...)
	if err != nil {
		return "", err
	}
	var accepted protocol.Accepted
	err = reply.Decode(&accepted)
	return accepted.Job, err
}

// API calls RabbitMQ's management API; path is below /api and
// the bodies are JSON. A refusal by the API itself is a status, not an error.
func (c *Client) API(ctx context.Context, method, path string, body []byte) (status int, response []byte, err error) {
	spec, err := protocol.Lookup(method)
	if err != nil || spec.Target != protocol.TargetPath {
		return 0, nil, protocol.Errorf(protocol.CodeUnknownMethod, "%q is not GET, PUT, POST or DELETE", method)
	}
	reply, err := c.Send(ctx, spec, path, protocol.Raw(body))
	return reply.Status, reply.Body, err
}

// Send is Call for a method that is chosen at run time. The request is a value
// of spec.Request. If the agent refused the command, its reply comes with the error.
func (c *Client) Send(ctx context.Context, spec *protocol.Spec, target string, request any, options ...Option) (Reply, error) {
	command, err := newCommand(c.codec, spec, target, request, options)
	if err != nil {
		return Reply{}, err
	}
	reply, err := c.transport.Send(ctx, command)
	if err != nil {
		return Reply{}, err
	}
	return reply, reply.failure(spec)
}

// Reply is an agent's final reply, as it came.
type Reply struct {
	Status int
	Body   []byte
	Codec  protocol.Codec
}

// Decode reads the result into what result points to. Of an error reply it reads the partial result, if there is one.
func (r Reply) Decode(result any) error {
	if raw, ok := result.(*protocol.Raw); ok {
		*raw = r.Body
		return nil
	}
	if r.Status >= http.StatusBadRequest {
		// Only a field of the result's own type makes both codecs fill the caller's value.
		field := reflect.StructField{Name: "Result", Type: reflect.TypeOf(result), Tag: `json:"result"`}
		failure := reflect.New(reflect.StructOf([]reflect.StructField{field}))
		failure.Elem().Field(0).Set(reflect.ValueOf(result))
		result = failure.Interface()
	}
	if err := r.Codec.Unmarshal(r.Body, result); err != nil {
		return protocol.Errorf(protocol.CodeInternal, "cannot read the agent's reply: %v", err)
	}
	return nil
}

func (r Reply) failure(spec *protocol.Spec) error {
	if r.Status < http.StatusBadRequest {
		return nil
	}
	var failure struct {
		Error *protocol.Error `json:"error"`
	}
	switch {
	case r.Codec.Unmarshal(r.Body, &failure) == nil && failure.Error != nil && failure.Error.Code != "":
		return failure.Error
	case spec.Target == protocol.TargetPath:
		return nil
	}
	return protocol.Errorf(protocol.CodeInternal, "the agent replied %d and gave no error", r.Status)
}
