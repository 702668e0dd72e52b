package cli

import (
	"cmp"
	"context"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/internal/doctor"
	"github.com/warrener/warrener/protocol"
)

func doctorVerb() *verb {
	var flags struct {
		Vhost     given `xor:"vhost" sep:"none" placeholder:"VHOST" help:"Check the permissions and queues of this vhost, not the URL's."`
		AllVhosts bool  `xor:"vhost" help:"Check those of every vhost that you can see."`
	}
	return &verb{
		words: "doctor", group: groupSystem, flags: kong.Plugins{&flags},
		summary: "Check the set-up, and find dead-letter set-ups that lose messages.",
		run: func(s *session) error {
			vhost, err := flags.Vhost.one("vhost", "name")
			if err != nil {
				return err
			}
			site, err := s.openSite()
			if err != nil {
				problem := protocol.AsError(err)
				return s.showFindings([]doctor.Finding{{Check: "settings", Level: doctor.Failure, Message: problem.Message, Mend: problem.Hint, Code: problem.Code}})
			}
			defer site.Close()
			if !flags.AllVhosts {
				vhost = cmp.Or(vhost, site.Vhost())
			}
			findings := site.Examine(s.ctx, vhost)
			if context.Cause(s.ctx) != nil {
				return protocol.Errorf(protocol.CodeCancelled, "cancelled")
			}
			return s.showFindings(findings)
		},
	}
}

func (s *session) openSite() (*doctor.Site, error) {
	chosen, err := s.config()
	if err != nil {
		return nil, err
	}
	return doctor.Open(chosen)
}

// shownFinding is a finding whose commands are ready to paste into a shell.
type shownFinding struct {
	doctor.Finding
	Lines []string `json:"commands,omitempty"`
}

// showFindings fails as the first finding does that stops Warrener from working.
func (s *session) showFindings(findings []doctor.Finding) (err error) {
	shown := make([]shownFinding, len(findings))
	for i, finding := range findings {
		if s.Broker != nil {
			finding.Message, finding.Mend = config.InKeys(finding.Message), config.InKeys(finding.Mend)
		}
		shown[i].Finding = finding
		for _, command := range finding.Commands {
			shown[i].Lines = append(shown[i].Lines, command.String())
		}
		if finding.Level == doctor.Failure && err == nil {
			err = protocol.Errorf(finding.Code, "Warrener cannot work until the %s check passes", finding.Check)
		}
	}
	if s.JSON {
		s.printValue(struct {
			Works    bool           `json:"works"`
			Findings []shownFinding `json:"findings"`
		}{err == nil, shown})
		return err
	}
	for _, finding := range shown {
		s.say("%-8s %s: %s", finding.Level, finding.Check, finding.Message)
		if finding.Mend != "" {
			s.say("%8s To mend: %s", "", finding.Mend)
		}
		for _, line := range finding.Lines {
			s.say("%10s %s", "", line)
		}
	}
	return err
}
