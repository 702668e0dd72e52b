// Package protocol is Warrener's wire contract: the method table, the requests
// and results, their two encodings and the errors. It does no I/O.
package protocol

import (
	"reflect"
	"slices"
	"strings"
)

// Version is the release, stamped at build time.
var Version = "dev"

// Target says what a method expects as the command's routing key.
type Target string

// The kinds of target.
const (
	TargetNone      Target = "none"
	TargetQueue     Target = "queue"
	TargetExchange  Target = "exchange"
	TargetJob       Target = "job"
	TargetTransport Target = "transport"
	TargetRule      Target = "rule"
	TargetPath      Target = "path"
)

// Role is a level of access. Each role includes those before it.
type Role string

// The roles, weakest first.
const (
	RoleViewer   Role = "viewer"
	RoleOperator Role = "operator"
	RoleAdmin    Role = "admin"
)

var roles = []Role{RoleViewer, RoleOperator, RoleAdmin}

// ParseRole reads a role's name in any letter case.
func ParseRole(text string) (role Role, known bool) {
	role = Role(strings.ToLower(strings.TrimSpace(text)))
	return role, slices.Contains(roles, role)
}

// Includes reports whether r is at least as strong as other. The empty role includes none.
func (r Role) Includes(other Role) bool {
	return r != "" && slices.Index(roles, r) >= slices.Index(roles, other)
}

// Spec is one row of the method table. Dispatch, authorisation, metrics, the
// CLI and the reference are all derived from it.
type Spec struct {
	Name    string
	Verb    string // the CLI's words for it
	Summary string
	Target  Target
	Role    Role // the weakest role that may call it
	Changes bool // it changes something, so it runs at most once and is audited
	// Removes says that it takes messages out of its queue, so the front ends show a dry run and ask first.
	Removes bool
	// Done is the verb's past tense, with which the front ends report its counts.
	Done string
	// Warning is what a person must know before confirming it.
	Warning string
	// FindsDestinations says that each message decides where it goes, so that the command need not name a destination.
	FindsDestinations bool
	// Pages says that it sends messages in pages ahead of its result.
	Pages bool
	// Gathers says that it builds a result of any size in memory, so a large one waits for its turn.
	Gathers bool
	// Status says that it reports on work or steers it, and so never waits behind that work.
	// The command line always puts it to an agent, since its own process has no such work.
	Status bool
	// Waits says that it may run for long and gives counts, so it takes wait. This follows from the request's type.
	Waits bool

	ExampleTarget string
	Example       any
	Request       reflect.Type
	Result        reflect.Type
}

// Method is a Spec that knows its request and result types.
type Method[Req, Res any] struct{ *Spec }

var table []*Spec

func define[Res, Req any](spec Spec, exampleTarget string, example Req) Method[Req, Res] {
	spec.ExampleTarget, spec.Example = exampleTarget, example
	spec.Request, spec.Result = reflect.TypeFor[Req](), reflect.TypeFor[Res]()
	_, spec.Waits = RunOf(example)
	table = append(table, &spec)
	return Method[Req, Res]{&spec}
}

// Methods returns the table in the order of the reference. Callers must not change it.
func Methods() []*Spec { return table }

// Lookup finds a method, whatever the letter case and surrounding space of name.
func Lookup(name string) (*Spec, error) {
	name = strings.TrimSpace(name)
	for _, spec := range table {
		if strings.EqualFold(spec.Name, name) {
			return spec, nil
		}
	}
	if name == "" {
		return nil, Errorf(CodeUnknownMethod, "the command names no method").
			WithHint("put the method in the type property; describe lists them")
	}
	names := make([]string, len(table))
	for i, spec := range table {
		names[i] = spec.Name
	}
	return nil, Errorf(CodeUnknownMethod, "unknown method %q", name).
		WithHint("did you mean %q? describe lists every method", nearest(name, names))
}

// CheckTarget refuses a routing key that cannot be this method's target.
func (s *Spec) CheckTarget(target string) error {
	switch s.Target {
	case TargetQueue, TargetJob, TargetTransport, TargetRule:
		if target == "" {
			return Errorf(CodeBadRequest, "%s needs a %s", s.Name, s.Target).
				WithHint("give the %s as the command's routing key", s.Target)
		}
		return CheckName(string(s.Target), target)
	case TargetExchange:
		return CheckName(string(s.Target), target)
	default:
		return nil
	}
}

// IsJob reports whether a command with this request is journalled as a job.
func (s *Spec) IsJob(request any) bool { return s.Waits && s.RunsOnce(request) }

// RunsOnce reports whether a command with this request changes something, and so must never run a second time.
func (s *Spec) RunsOnce(request any) bool {
	run, _ := RunOf(request)
	return run.Rotate || s.Changes && !run.DryRun
}
