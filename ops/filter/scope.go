package filter

import (
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/warrener/warrener/ops/message"
)

var variables = map[string]struct {
	celType *cel.Type
	read    func(*scope) any
}{
	"headers":     {cel.MapType(cel.StringType, cel.DynType), func(s *scope) any { return toValue(s.message.Headers) }},
	"properties":  {cel.ObjectType(propertiesType), func(s *scope) any { return s.message }},
	"origin":      {cel.ObjectType(originType), func(s *scope) any { return s.message.Origin() }},
	"exchange":    {cel.StringType, func(s *scope) any { return types.String(s.message.PublishedTo()) }},
	"routing_key": {cel.StringType, func(s *scope) any { return types.String(s.message.RoutingKey) }},
	"size":        {cel.IntType, func(s *scope) any { return types.Int(len(s.message.Body)) }},
	"now":         {cel.TimestampType, func(s *scope) any { return s.now }},
	"text":        {cel.StringType, func(s *scope) any { return s.readText() }},
	"body":        {cel.DynType, func(s *scope) any { return s.readBody() }},
}

// scope gives expressions the variables of one message at a time, each when it is asked for.
type scope struct {
	now      ref.Val
	budget   budget
	unzipper unzipper

	message    *message.Message
	content    []byte // the body, unzipped
	contentErr error
	text, body ref.Val
}

func newScope() *scope { return &scope{now: toValue(time.Now())} }

func (s *scope) enter(m *message.Message) {
	s.message, s.budget = m, budget{}
	s.budget.allowFor(m.Body)
}

func (s *scope) leave() { s.message, s.content, s.contentErr, s.text, s.body = nil, nil, nil, nil, nil }

// ResolveName implements cel.Activation.
func (s *scope) ResolveName(name string) (any, bool) {
	variable, ok := variables[name]
	if !ok {
		return nil, false
	}
	return variable.read(s), true
}

// Parent implements cel.Activation.
func (*scope) Parent() cel.Activation { return nil }

func (s *scope) readText() ref.Val {
	if s.text == nil {
		s.text = s.fromContent(func(content []byte) ref.Val { return types.String(content) })
	}
	return s.text
}

func (s *scope) readBody() ref.Val {
	if s.body == nil {
		s.body = s.fromContent(func(content []byte) ref.Val { return decode(s.message.ContentType, content) })
	}
	return s.body
}

func (s *scope) fromContent(convert func([]byte) ref.Val) ref.Val {
	if s.content == nil && s.contentErr == nil {
		s.content, s.contentErr = s.unzipper.unzip(s.message.ContentEncoding, s.message.Body)
		s.budget.allowFor(s.content)
	}
	if s.contentErr != nil {
		return types.WrapErr(s.contentErr)
	}
	return convert(s.content)
}
