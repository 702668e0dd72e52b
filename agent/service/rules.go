package service

import (
	"context"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/protocol"
)

// Rules are the agent's rules. They call the service in their turn, so they are given to it after New.
type Rules interface {
	// List counts only the queues that the caller may read, in vhost or, if that is empty, in all.
	List(ctx context.Context, caller *access.Caller, vhost string) (protocol.RulesResult, error)
	Run(ctx context.Context, name, by string, request protocol.RuleRunRequest) (protocol.RuleRun, error)
	Pause(ctx context.Context, name, by, reason string) (protocol.Rule, error)
	Resume(ctx context.Context, name string) (protocol.Rule, error)
}

// UseRules must be called before the first command. Without it the service has no rules.
func (s *Service) UseRules(rules Rules) { s.rules = rules }

var errNoRules = protocol.Errorf(protocol.CodeRuleNotFound, "rules run only in an agent")

func (s *Service) listRules(ctx context.Context, c *Command, scope protocol.Scope) (protocol.RulesResult, error) {
	if s.rules == nil {
		return protocol.RulesResult{Rules: []protocol.Rule{}}, nil
	}
	return s.rules.List(ctx, c.caller, scope.Vhost)
}

func (s *Service) runRule(ctx context.Context, c *Command, request protocol.RuleRunRequest) (protocol.RuleRun, error) {
	if s.rules == nil {
		return protocol.RuleRun{}, errNoRules
	}
	return s.rules.Run(ctx, c.call.Target, c.given.Caller, request)
}

func (s *Service) pauseRule(ctx context.Context, c *Command, request protocol.RulePauseRequest) (protocol.Rule, error) {
	if s.rules == nil {
		return protocol.Rule{}, errNoRules
	}
	return s.rules.Pause(ctx, c.call.Target, c.given.Caller, request.Reason)
}

func (s *Service) resumeRule(ctx context.Context, c *Command, _ protocol.Scope) (protocol.Rule, error) {
	if s.rules == nil {
		return protocol.Rule{}, errNoRules
	}
	return s.rules.Resume(ctx, c.call.Target)
}
