package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/protocol"
)

// call is a command as the user gave it.
type call struct {
	spec    *protocol.Spec
	target  string
	request any
}

type yesFlag struct {
	Yes bool `short:"y" help:"Do not ask before acting."`
}

type messageIDFlag struct {
	MessageID given `name:"message-id" sep:"none" placeholder:"KEY" help:"Makes it safe to repeat: the same key gets the first outcome and runs nothing."`
}

func (f messageIDFlag) options() ([]client.Option, error) {
	switch {
	case len(f.MessageID) == 0:
		return nil, nil
	case len(f.MessageID) > 1 || strings.TrimSpace(f.MessageID[0]) == "":
		return nil, usageError("--message-id takes one key that is not empty")
	}
	return []client.Option{client.MessageID(f.MessageID[0])}, nil
}

// methodVerb derives a verb from a row of the method table.
func methodVerb(spec *protocol.Spec) *verb {
	v := &verb{words: spec.Verb, summary: spec.Summary, group: groupOf(spec), example: exampleOf(spec)}
	target := new(string)
	if spec.Target != protocol.TargetNone {
		tag := fmt.Sprintf(`arg:"" name:%q help:"Which %s."`, spec.Target, spec.Target)
		argument := reflect.New(reflect.StructOf([]reflect.StructField{structField(0, reflect.TypeFor[string](), tag)}))
		target = argument.Elem().Field(0).Addr().Interface().(*string)
		v.flags = kong.Plugins{argument.Interface()}
	}
	var (
		yes  yesFlag
		id   messageIDFlag
		full fullFlag
	)
	if spec.Changes {
		v.parameters = newParameters(spec.Request)
	} else {
		v.parameters = newParameters(spec.Request, "dry_run", "wait")
	}
	v.flags = append(v.flags, v.parameters.values.Interface())
	switch {
	case spec == protocol.MessagesList.Spec:
		v.flags = append(v.flags, &full)
	case spec.Changes && spec.Target == protocol.TargetQueue:
		v.flags = append(v.flags, &id, &yes)
	case spec.Changes:
		v.flags = append(v.flags, &yes)
	}
	v.run = func(s *session) error {
		request, err := v.parameters.decode(nil)
		options, badID := id.options()
		if err := cmp.Or(checkTarget(spec, *target), err, badID); err != nil {
			return err
		}
		if selection, selects := protocol.SelectionOf(request); selects && spec.Changes && selection.Require() != nil {
			return v.parameters.localError(selection.Require())
		}
		c := call{spec, *target, request}
		if c.destroys() && !yes.Yes {
			if err := s.previewAndConfirm(c); err != nil {
				return err
			}
		}
		return s.runCall(c, full, options)
	}
	return v
}

func checkTarget(spec *protocol.Spec, target string) error {
	if err := spec.CheckTarget(target); err != nil && target == "" {
		return usageError("the %s's name is empty", spec.Target)
	} else if err != nil {
		return err
	}
	return nil
}

func groupOf(spec *protocol.Spec) string {
	switch {
	case strings.Contains(spec.Verb, " "):
		return groupJobs
	case spec.Changes:
		return groupAct
	}
	return groupLook
}

// exampleOf spells a row's example as a command line.
func exampleOf(spec *protocol.Spec) string {
	var body map[string]json.RawMessage
	if encoded, err := protocol.JSON.Marshal(spec.Example); err != nil || json.Unmarshal(encoded, &body) != nil {
		return ""
	}
	line := strings.Fields("warrener " + spec.Verb + " " + spec.ExampleTarget)
	for _, name := range slices.Sorted(maps.Keys(body)) {
		flag, text, texts := "--"+strings.ReplaceAll(name, "_", "-"), string(body[name]), []string(nil)
		switch {
		case text == "true":
			line = append(line, flag)
		case json.Unmarshal(body[name], &texts) == nil:
			for _, text := range texts {
				line = append(line, flag, shellWord(text))
			}
		default:
			_ = json.Unmarshal(body[name], &text) // anything but a string stays as it is spelt
			line = append(line, flag, shellWord(text))
		}
	}
	return strings.Join(line, " ")
}

func (c call) selection() protocol.Selection {
	selection, _ := protocol.SelectionOf(c.request)
	return selection
}

// destroys reports whether the call takes messages out of a queue.
func (c call) destroys() bool {
	run, _ := protocol.RunOf(c.request)
	return c.spec.Changes && c.spec.Target == protocol.TargetQueue && c.spec != protocol.MessagesCopy.Spec && !run.DryRun
}

// runCall sends the command and prints its reply.
func (s *session) runCall(c call, full fullFlag, options []client.Option) error {
	reply, err := s.send(c.spec, c.target, c.request, options...)
	if reply.Status == 0 {
		return err
	}
	result := reflect.New(c.spec.Result).Interface()
	if reply.Status == protocol.StatusAccepted {
		result = &protocol.Accepted{}
	}
	if unread := reply.Decode(result); unread != nil {
		return cmp.Or(err, unread)
	}
	tallied, hasCounts := result.(interface{ Tally() *protocol.Counts })
	switch {
	case s.JSON:
		s.printJSON(reply.Body)
	case err == nil:
		s.show(c, result, full)
	case hasCounts && tallied.Tally().Begun() && c.spec.Changes:
		showCounts(s.say, c, *tallied.Tally())
	}
	if err != nil || !hasCounts {
		return err
	}
	s.noteFilterErrors(*tallied.Tally())
	return shortfall(c, *tallied.Tally())
}
