package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// sharedPlanHold is a hold budget safely below the 1,000 unacknowledged messages at which CloudAMQP's shared plans end a connection.
const sharedPlanHold = 900

// Examine runs the checks, as far as those before each allow. It looks at the permissions and
// the dead-letter set-ups of vhost, or of all vhosts that the login sees if that is empty. It changes nothing.
func (s *Site) Examine(ctx context.Context, vhost string) []Finding {
	var findings []Finding
	err := s.in(ctx, "", func(conn *broker.Conn) error {
		findings = append(findings,
			passed("login", "%s lets user %q into vhost %q", conn.RemoteAddr(), conn.User, conn.Config.Vhost), checkVersion(conn))
		return nil
	})
	if err != nil {
		return []Finding{failed("login", err)}
	}
	agent, agentWorks := s.checkAgent(ctx)
	management := s.checkManagement(ctx, agentWorks)
	findings = append(findings, management, agent)
	if management.Level != OK {
		return findings
	}
	findings = append(findings, s.checkHosting(ctx)...)

	vhosts := []string{vhost}
	if vhost == "" {
		vhosts, err = s.management.Vhosts(ctx)
	}
	if err != nil {
		return append(findings, failed("management", err))
	}
	for _, name := range vhosts {
		found, err := s.examineVhost(ctx, name)
		if err != nil {
			found = []Finding{failed("permissions", err)}
		}
		if vhost == "" && errors.Is(err, protocol.CodeForbidden) {
			found[0].Level = Warning // Nobody has said that Warrener is to work there.
		}
		for _, finding := range found {
			finding.Vhost = name
			findings = append(findings, finding)
		}
	}
	return findings
}

// Losses are the warnings that Examine gives about single queues of a vhost, whose set-up loses dead letters.
func (s *Site) Losses(ctx context.Context, vhost string) (findings []Finding, err error) {
	err = s.in(ctx, vhost, func(conn *broker.Conn) error {
		survey, err := s.survey(ctx, conn)
		if err == nil {
			findings = slices.DeleteFunc(survey.findings(ctx), func(finding Finding) bool { return finding.Queue == "" })
		}
		return err
	})
	return findings, err
}

func (s *Site) examineVhost(ctx context.Context, vhost string) (findings []Finding, err error) {
	err = s.in(ctx, vhost, func(conn *broker.Conn) error {
		survey, err := s.survey(ctx, conn)
		if err != nil {
			return err
		}
		permissions, err := s.checkPermissions(ctx, conn, survey.deadLetterQueues())
		findings = append([]Finding{permissions}, survey.findings(ctx)...)
		return err
	})
	return findings, err
}

func checkVersion(conn *broker.Conn) Finding {
	product, version := fmt.Sprint(conn.Properties["product"]), fmt.Sprint(conn.Properties["version"])
	switch {
	case product == "LavinMQ" || !conn.AtLeast(3, 10):
		return failed("version", protocol.Errorf(protocol.CodeBrokerUnavailable, "%s %s is not supported", product, version).
			WithHint("use RabbitMQ 3.10 or later"))
	case version == "4.2.6" || version == "4.3.0":
		return Finding{
			Check: "version", Level: Warning, Mend: "upgrade to a later patch release, or give that permission",
			Message: "RabbitMQ " + version + " tells a queue's depth, which every look needs, only to a user with configure permission on the queue",
		}
	}
	return passed("version", "%s %s", product, version)
}

func (s *Site) checkManagement(ctx context.Context, agentWorks bool) Finding {
	err := s.management.Verify(ctx, s.names)
	if err == nil {
		return passed("management", "%s takes the login and is the same broker", strings.Join(s.management.Addresses(), ", "))
	}
	finding := failed("management", err)
	if login := s.management.Login(); errors.Is(err, mgmt.ErrUntagged) && !login.IsToken() {
		finding.Commands = []Command{rabbitmqctl("set_user_tags", "--", login.User, "management")}
	}
	// A team that works by grants has no need of the tag.
	if errors.Is(err, mgmt.ErrUntagged) && agentWorks {
		finding.Level, finding.Message = Warning, finding.Message+"; the agent works for this login, but --direct and the checks of queues do not"
	}
	return finding
}

func (s *Site) checkAgent(ctx context.Context) (finding Finding, works bool) {
	agent, err := client.Dial(ctx, s.config)
	if err != nil {
		return failed("agent", err), false
	}
	defer agent.Close()
	if setUp, err := agent.AgentSetUp(ctx); err == nil && !setUp {
		return passed("agent", "none is set up in vhost %q, so commands do their work directly", s.Vhost()), false
	}
	pong, err := client.Call(ctx, agent, protocol.Ping, "", protocol.Scope{})
	if err != nil {
		return agentTrouble("", err), false
	}
	answers := fmt.Sprintf("%s answers, with version %s", pong.Instance, pong.Version)
	// A ping needs no management API, which the agent reaches by settings of its own. Every verb on a queue does.
	listing := protocol.ListingRequest{Scope: protocol.Scope{Vhost: s.Vhost()}, PageSize: 1}
	if _, err := client.Call(ctx, agent, protocol.ExchangesList, "", listing); err != nil {
		return agentTrouble(answers+", but cannot work: ", err), false
	}
	if pong.Lacks != nil {
		return Finding{Check: "agent", Level: Warning, Message: answers + ", but lacks " + strings.Join(pong.Lacks, "; and ")}, true
	}
	return passed("agent", "%s", answers), true
}

// agentTrouble is only a warning, since Warrener works without the agent.
func agentTrouble(preface string, err error) Finding {
	finding := failed("agent", err)
	finding.Level, finding.Message = Warning, preface+finding.Message
	finding.Mend = strings.TrimPrefix(finding.Mend+"; meanwhile --direct works without an agent", "; ")
	return finding
}

// checkHosting knows a shared plan by its user, who is no administrator as a dedicated plan's is.
func (s *Site) checkHosting(ctx context.Context) []Finding {
	hold, _ := strconv.Atoi(strings.TrimSpace(os.Getenv("WARRENER_HOLD_MESSAGES")))
	if !mgmt.AtCloudAMQP(s.dialer.URI().Host) || 0 < hold && hold <= sharedPlanHold {
		return nil
	}
	if self, err := s.management.Self(ctx); err != nil || slices.Contains(self.Tags, "administrator") {
		return nil
	}
	return []Finding{{
		Check: "hosting", Level: Warning,
		Message:  "CloudAMQP's shared plans end a connection that has over 1,000 unacknowledged messages, as a look at a long queue does",
		Mend:     "on a shared plan, set this for the agent and for direct runs",
		Commands: []Command{{Words: []string{"export", "WARRENER_HOLD_MESSAGES=" + strconv.Itoa(sharedPlanHold)}}},
	}}
}
