package cli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// show prints a result for people.
func (s *session) show(c call, result any) {
	switch r := result.(type) {
	case *protocol.Accepted:
		s.say("%s", r.Job)
		s.note("The job is running. Follow it with: %s", s.nextCommand(protocol.JobsGet.Verb, r.Job))
	case *protocol.ListResult:
		s.showList(c, r)
	case *protocol.SummaryResult:
		s.showSummary(c, r)
	case *protocol.QueuesResult:
		s.showQueues(r)
	case *protocol.ExplainResult:
		s.showRoute(r)
	case *protocol.TrashResult:
		s.showTrash(r.Trash)
	case *protocol.JobsResult:
		s.showJobs(r.Jobs)
	case *protocol.Job:
		s.showJob(r)
	case *protocol.RulesResult:
		s.showRules(r.Rules...)
	case *protocol.Rule:
		s.showRules(*r)
	case *protocol.RuleRun:
		s.showRuleRun(r)
	case *protocol.DescribeResult:
		rows := [][]string{{"METHOD", "TARGET", "ROLE", "SUMMARY"}}
		for _, method := range r.Methods {
			rows = append(rows, []string{method.Name, string(method.Target), string(method.Role), method.Summary})
		}
		s.table(rows)
		s.note("--json gives the schemas and examples.")
	default:
		s.showAny(c, "results", reflect.ValueOf(result).Elem())
	}
}

// listing prints rows under their heading, the first row, without the columns that are empty throughout.
func (s *session) listing(what string, rows [][]string) {
	if len(rows) == 1 {
		s.note("No %s.", what)
		return
	}
	for column := range slices.Backward(rows[0]) {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	s.table(rows)
}

func (s *session) table(rows [][]string) {
	var out strings.Builder
	aligned := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, text := range row {
			fmt.Fprint(aligned, display.OneLine(text), "\t")
		}
		fmt.Fprintln(aligned)
	}
	aligned.Flush()
	for line := range strings.Lines(out.String()) {
		s.say("%s", strings.TrimRight(line, " \n"))
	}
}

func (s *session) showPaging(paging protocol.Paging) {
	if paging.Page < paging.Pages {
		s.note("Page %d of %d, %s in all; --page %d gives the next.", paging.Page, paging.Pages, display.Number(paging.Total), paging.Page+1)
	}
}

func (s *session) showQueues(result *protocol.QueuesResult) {
	rows := [][]string{{"VHOST", "QUEUE", "TYPE", "MESSAGES", "CONSUMERS", "DEAD LETTERS"}}
	for _, queue := range result.Queues {
		var roles []string
		if queue.ReceivesDeadLetters {
			roles = append(roles, "arrive here")
		}
		if target := display.DeadLetterTarget(queue); target != "" {
			roles = append(roles, "go to "+target)
		}
		rows = append(rows, []string{
			queue.Vhost, queue.Name, queue.Type, display.Number(queue.Messages), display.Number(queue.Consumers), strings.Join(roles, ", "),
		})
	}
	s.listing("queues", rows)
	s.showPaging(result.Paging)
}

func (s *session) showRoute(route *protocol.ExplainResult) {
	for _, queue := range route.Queues {
		s.say("%s", queue)
	}
	for _, queue := range route.PossibleQueues {
		s.say("%s (perhaps)", queue)
	}
	switch through := strings.Join(route.Exchanges, ", "); {
	case route.Uncertain != "":
		s.note("The route is not certain: %s", route.Uncertain)
	case len(route.Queues) == 0:
		s.note("The message would reach no queue.")
	case len(route.Exchanges) > 1:
		s.note("It passes through the exchanges %s.", through)
	}
}
