package client

import (
	"cmp"
	"reflect"

	"github.com/warrener/warrener/protocol"
)

// Command is a checked request, as a Transport gets it.
type Command struct {
	Method  *protocol.Spec
	Target  string
	Request any
	// Body is the request in the encoding Codec.
	Body  []byte
	Codec protocol.Codec

	// These are what the options of the same names set.
	MessageID  string
	CancelJob  bool
	OnProgress func(protocol.Counts)
	OnPage     func(protocol.Page) error
}

func newCommand(codec protocol.Codec, spec *protocol.Spec, target string, request any, options []Option) (*Command, error) {
	if reflect.TypeOf(request) != spec.Request {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%s takes a %s, not a %T", spec.Name, spec.Request, request)
	}
	c := &Command{Method: spec, Target: target, Request: request, Codec: codec}
	for _, option := range options {
		option(c)
	}
	err := cmp.Or(spec.CheckTarget(target), protocol.Validate(request), protocol.CheckName("the message id", c.MessageID))
	if err != nil {
		return nil, err
	}
	if spec.Target == protocol.TargetNone {
		c.Target = ""
	}
	if raw, ok := request.(protocol.Raw); ok {
		c.Codec, c.Body = protocol.JSON, raw
	} else {
		// Progress is always asked for, since it is what tells a slow job from a dead agent.
		c.Body, err = codec.Marshal(protocol.WithRun(request, func(run *protocol.Run) { run.Progress = true }))
	}
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "cannot encode the request: %v", err)
	}
	if len(c.Body) > protocol.MaxCommandBytes {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the command would be %d bytes long; the limit is %d",
			len(c.Body), protocol.MaxCommandBytes)
	}
	return c, nil
}

// changes reports whether the command may alter something, and so must not be left to run later.
func (c *Command) changes() bool { return c.Method.RunsOnce(c.Request) }

// TakePage hands a page to OnPage. An error must end the call.
func (c *Command) TakePage(page protocol.Page) error {
	if c.OnPage == nil {
		return protocol.Errorf(protocol.CodeBadRequest, "%s gives pages, and the call has no OnPage to take them", c.Method.Name)
	}
	if err := c.OnPage(page); err != nil {
		return protocol.AsError(err)
	}
	return nil
}

// withField returns a copy of the struct request with one field set, if it has that field.
func withField[Value any](request any, name string, value Value) any {
	changed := reflect.New(reflect.TypeOf(request)).Elem()
	changed.Set(reflect.ValueOf(request))
	if field := changed.FieldByName(name); field.IsValid() {
		field.Set(reflect.ValueOf(value))
	}
	return changed.Interface()
}
