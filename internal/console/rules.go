package console

import (
	"context"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

const (
	runsShown = 3
	// rulesAtOnce is how many rules' jobs are asked for at a time.
	rulesAtOnce = 4
)

var rulesTemplate = parse("rules.html", "job_rows.html")

type rulesPage struct {
	Rules  []ruleView
	Direct bool
}

type ruleView struct {
	protocol.Rule
	Jobs []jobView
	// Failure is why the rule could not be paused or resumed, and Typed the reason that was given.
	Failure *protocol.Error
	Typed   string
}

// Does says what the rule does to a message.
func (r ruleView) Does() string { return display.Capitalise(display.RuleDoes(r.Rule)) }

// Trouble explains a rule that is paused or failing.
func (r ruleView) Trouble() string { return display.Capitalise(display.RuleState(r.Rule)) }

// LeftAlone counts the messages that the rule cannot act on.
func (r ruleView) LeftAlone() []display.Detail {
	return display.Details(protocol.Counts{Skipped: r.Skipped})
}

// JobsURL lists all of the rule's jobs.
func (r ruleView) JobsURL() string {
	return link("/jobs", with(nil, "caller", protocol.RuleCaller(r.Name)))
}

func (c *console) showRules(ctx context.Context, _ url.Values) (view, error) {
	page, err := c.rules(ctx)
	return view{template: rulesTemplate, data: page}, err
}

func (c *console) rules(ctx context.Context) (rulesPage, error) {
	if !c.client.UsesAgent() {
		return rulesPage{Direct: true}, nil
	}
	result, err := client.Call(ctx, c.client, protocol.RulesList, "", protocol.Scope{})
	if err != nil {
		return rulesPage{}, err
	}
	page := rulesPage{Rules: make([]ruleView, len(result.Rules))}
	var asking errgroup.Group
	asking.SetLimit(rulesAtOnce)
	for i, rule := range result.Rules {
		page.Rules[i].Rule = rule
		asking.Go(func() error {
			// A rule must stay within reach of a pause even while the journal is not.
			page.Rules[i].Jobs, _ = c.jobs(ctx, protocol.JobsRequest{Caller: protocol.RuleCaller(rule.Name), Limit: runsShown})
			return nil
		})
	}
	return page, asking.Wait()
}

func (c *console) pauseRule(ctx context.Context, form url.Values) (view, error) {
	request := protocol.RulePauseRequest{Reason: protocol.TrimSearch(form.Get("reason"))}
	_, err := client.Call(ctx, c.client, protocol.RulesPause, form.Get("name"), request)
	return c.backToRule(ctx, form, err)
}

func (c *console) resumeRule(ctx context.Context, form url.Values) (view, error) {
	_, err := client.Call(ctx, c.client, protocol.RulesResume, form.Get("name"), protocol.Scope{})
	return c.backToRule(ctx, form, err)
}

// backToRule shows a refusal beside its rule, with what was typed.
func (c *console) backToRule(ctx context.Context, form url.Values, refusal error) (view, error) {
	if refusal == nil {
		return view{redirect: "/rules#" + url.PathEscape("rule-"+form.Get("name"))}, nil
	}
	page, _ := c.rules(ctx) // if that fails too, the refusal gets a page of its own
	for i, rule := range page.Rules {
		if rule.Name == form.Get("name") {
			page.Rules[i].Failure, page.Rules[i].Typed = failureOf(refusal), form.Get("reason")
			return view{template: rulesTemplate, data: page, failure: failureOf(refusal)}, nil
		}
	}
	return view{}, refusal
}
