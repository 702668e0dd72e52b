package filter

import (
	"cmp"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
)

var variables = map[string]struct {
	celType *cel.Type
	read    func(*scope) any
}{
	"headers":     {cel.MapType(cel.StringType, cel.DynType), func(s *scope) any { return toValue(s.message.Headers) }},
	"properties":  {cel.ObjectType(propertiesType), func(s *scope) any { return s.message }},
	"origin":      {cel.ObjectType(originType), func(s *scope) any { return s.message.Origin() }},
	"amqp10":      {cel.ObjectType(amqp10Type), func(s *scope) any { return s.message.AMQP10() }},
	"exchange":    {cel.StringType, func(s *scope) any { return types.String(s.message.PublishedTo()) }},
	"routing_key": {cel.StringType, func(s *scope) any { return types.String(s.message.RoutingKey) }},
	"size":        {cel.IntType, func(s *scope) any { return types.Int(len(s.message.Body)) }},
	"now":         {cel.TimestampType, func(s *scope) any { return s.now }},
	"text":        {cel.StringType, func(s *scope) any { return s.readText() }},
	"body":        {cel.DynType, func(s *scope) any { return s.readBody() }},
}

// scopeVariable hands the scope itself to the functions that read the whole message. No filter can spell its name.
const scopeVariable = "@scope"

// scope gives expressions the variables of one message at a time, each when it is asked for.
type scope struct {
	ref.Val // lets CEL pass it as an argument

	now      ref.Val
	budget   budget
	bodies   *body.Decoder
	searcher *search
	// advice is the first thing that the messages have shown to be wrong with the filter.
	advice string
	needs  Needs // of all the expressions that run in it

	message    *message.Message
	text, body ref.Val
}

func newScope(bodies *body.Decoder) *scope {
	return &scope{Val: types.NullValue, now: toValue(time.Now()), bodies: bodies, searcher: newSearch("")}
}

func (s *scope) enter(m *message.Message) {
	s.message, s.budget = m, budget{}
	s.budget.allowFor(len(m.Body))
}

func (s *scope) leave() { s.message, s.text, s.body = nil, nil, nil }

// ResolveName implements cel.Activation.
func (s *scope) ResolveName(name string) (any, bool) {
	variable, ok := variables[name]
	if !ok {
		return s, name == scopeVariable
	}
	return variable.read(s), true
}

// Parent implements cel.Activation.
func (*scope) Parent() cel.Activation { return nil }

func (s *scope) advise(advice string) { s.advice = cmp.Or(s.advice, advice) }

// adviseOf passes on an error of package body, which quotes nothing of the message.
func (s *scope) adviseOf(err error) {
	if s.advice == "" {
		s.advice = "on at least one message, " + err.Error()
	}
}

func (s *scope) readText() ref.Val {
	if s.text == nil {
		text, err := s.bodies.Delivered(&s.message.Delivery).Text()
		s.budget.allowFor(len(text))
		s.text = s.orFailure(types.String(text), err)
	}
	return s.text
}

func (s *scope) readBody() ref.Val {
	if s.body == nil {
		opened := s.bodies.Delivered(&s.message.Delivery)
		value, err := opened.Value()
		s.budget.allowFor(opened.Size())
		s.body = s.orFailure(toValue(value), err)
	}
	return s.body
}

func (s *scope) orFailure(value ref.Val, err error) ref.Val {
	if err == nil {
		return value
	}
	s.adviseOf(err)
	return types.WrapErr(err)
}
