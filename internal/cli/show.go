package cli

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// show prints a result for people.
func (s *session) show(c call, result any, full fullFlag) {
	switch r := result.(type) {
	case *protocol.Accepted:
		s.say("%s", r.Job)
		s.note("The job is running. Follow it with: %s", commandLine(protocol.JobsGet.Verb, r.Job))
	case *protocol.Counts:
		showCounts(s.say, c, *r)
	case *protocol.ListResult:
		s.showList(c, r, full.Full)
	case *protocol.SummaryResult:
		s.showSummary(c, r)
	case *protocol.QueuesResult:
		s.showQueues(r)
	case *protocol.ExplainResult:
		s.showRoute(r)
	case *protocol.JobsResult:
		s.showJobs(r.Jobs)
	case *protocol.Job:
		s.showJob(r)
	case *protocol.DescribeResult:
		rows := [][]string{{"METHOD", "TARGET", "ROLE", "SUMMARY"}}
		for _, method := range r.Methods {
			rows = append(rows, []string{method.Name, string(method.Target), string(method.Role), method.Summary})
		}
		s.table(rows)
		s.note("--json gives the schemas and examples.")
	default:
		s.showAny(reflect.ValueOf(result).Elem())
	}
}

// showAny lays out a result that has no view of its own: a line for each field, and a table for a list of records.
func (s *session) showAny(result reflect.Value) {
	var facts [][]string
	for name, value := range wireValues(result) {
		if value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct {
			s.showRecords(name, value)
			if paging := result.FieldByName("Paging"); paging.IsValid() {
				s.showPaging(paging.Interface().(protocol.Paging))
				return
			}
		} else if text := cell(value); text != "" {
			facts = append(facts, []string{name, text})
		}
	}
	s.table(facts)
}

func (s *session) showRecords(name string, records reflect.Value) {
	rows := make([][]string, 1+records.Len())
	for i := range records.Len() {
		for name, value := range wireValues(records.Index(i)) {
			if i == 0 {
				rows[0] = append(rows[0], strings.ToUpper(name))
			}
			text := cell(value)
			if text == "" && name == "name" {
				text = `""`
			}
			rows[i+1] = append(rows[i+1], text)
		}
	}
	s.listing(name, rows)
}

// wireValues yields the fields that a struct has on the wire, named in words.
func wireValues(record reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for _, field := range reflect.VisibleFields(record.Type()) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && !yield(words(name), record.FieldByIndex(field.Index)) {
				return
			}
		}
	}
}

func words(snakeCase string) string { return strings.ReplaceAll(snakeCase, "_", " ") }

func cell(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case *protocol.Time:
		return ago(v)
	case []string:
		return strings.Join(v, ", ")
	case int:
		return display.Number(v)
	case bool:
		return map[bool]string{true: "yes"}[v]
	}
	switch value = reflect.Indirect(value); {
	case !value.IsValid() || value.Kind() == reflect.Map && value.Len() == 0:
		return ""
	case value.Kind() == reflect.String:
		return value.String()
	}
	return compactJSON(value.Interface())
}

func compactJSON(value any) string {
	encoded, err := protocol.JSON.Marshal(value)
	if err != nil {
		return fmt.Sprint(value) // NaN and the infinities
	}
	return string(encoded)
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
		switch exchange, key := queue.DeadLetterExchange, queue.DeadLetterRoutingKey; {
		case exchange != nil && *exchange != "":
			roles = append(roles, "go to exchange "+*exchange)
		case exchange != nil && key != nil:
			roles = append(roles, "go to queue "+*key)
		case exchange != nil:
			roles = append(roles, "go to the default exchange")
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
