package client

import (
	"cmp"
	"reflect"

	"github.com/warrener/warrener/protocol"
)

// command is a checked and encoded request.
type command struct {
	spec      *protocol.Spec
	target    string
	codec     protocol.Codec
	body      []byte
	changes   bool
	isJob     bool
	cancelJob bool
	messageID string

	onProgress func(protocol.Counts)
	onPage     func(protocol.Page) error
}

func newCommand(codec protocol.Codec, spec *protocol.Spec, target string, request any, options []Option) (*command, error) {
	if reflect.TypeOf(request) != spec.Request {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%s takes a %s, not a %T", spec.Name, spec.Request, request)
	}
	run, _ := protocol.RunOf(request)
	c := &command{spec: spec, target: target, codec: codec, isJob: spec.IsJob(request)}
	c.changes = c.isJob || spec.Changes && !run.DryRun
	for _, option := range options {
		option(c)
	}
	err := cmp.Or(spec.CheckTarget(target), protocol.Validate(request), protocol.CheckName("the message id", c.messageID))
	if err != nil {
		return nil, err
	}
	if spec.Target == protocol.TargetNone {
		c.target = ""
	}
	if raw, ok := request.(protocol.Raw); ok {
		c.codec, c.body = protocol.JSON, raw
	} else if c.body, err = codec.Marshal(withField(request, "Progress", true)); err != nil { // progress is the heartbeat
		return nil, protocol.Errorf(protocol.CodeBadRequest, "cannot encode the request: %v", err)
	}
	if len(c.body) > protocol.MaxCommandBytes {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the command would be %d bytes long; the limit is %d",
			len(c.body), protocol.MaxCommandBytes)
	}
	return c, nil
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
