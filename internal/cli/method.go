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
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

type messageIDFlag struct {
	MessageID given `name:"message-id" sep:"none" placeholder:"KEY" help:"Makes it safe to repeat: the same key gets the first outcome and runs nothing."`
}

func (f messageIDFlag) options() ([]client.Option, error) {
	key, err := f.MessageID.one("message-id", "key")
	if key == "" {
		return nil, err
	}
	return []client.Option{client.MessageID(key)}, nil
}

// methodVerb derives a verb from a row of the method table.
func methodVerb(spec *protocol.Spec) *verb {
	v := &verb{words: spec.Verb, summary: spec.Summary, group: groupOf(spec), example: exampleOf(spec), agentOnly: spec.Status}
	target := new(string)
	if spec.Target != protocol.TargetNone {
		tag := fmt.Sprintf(`arg:"" name:%q help:"Which %s."`, spec.Target, spec.Target)
		if takesFile(spec) {
			tag += ` optional:""`
		}
		argument := reflect.New(reflect.StructOf([]reflect.StructField{structField(0, reflect.TypeFor[string](), tag)}))
		target = argument.Elem().Field(0).Addr().Interface().(*string)
		v.flags = kong.Plugins{argument.Interface()}
	}
	var (
		yes  yesFlag
		id   messageIDFlag
		full fullFlag
		body bodyFlags
		file fileFlag
	)
	v.parameters = parametersOf(spec)
	v.flags = append(v.flags, v.parameters.values.Interface())
	if takesFile(spec) {
		v.flags = append(v.flags, &file)
	}
	if holdsMessages(spec.Result) {
		v.flags = append(v.flags, &full)
	}
	if spec.Takes("patch") {
		v.flags = append(v.flags, &body)
	}
	if spec.Changes && spec.Takes("wait") {
		v.flags = append(v.flags, &id)
	}
	if spec.Changes {
		v.flags = append(v.flags, &yes)
	}
	v.run = func(s *session) error {
		extra, badBody := body.placeholder(v.parameters)
		request, err := v.parameters.decode(extra)
		options, badID := id.options()
		path, badTarget := file.path(spec, *target)
		if err := cmp.Or(badTarget, badBody, err, badID); err != nil {
			return err
		}
		if selection, selects := protocol.SelectionOf(request); selects && spec.Changes && selection.Require() != nil {
			return selection.Require()
		}
		s.unattended, s.full = yes.Yes, full.Full
		if path != "" {
			return s.askFile(call{spec: spec, file: path, request: request})
		}
		return s.runWithBody(call{spec: spec, target: *target, request: request}, body, options)
	}
	return v
}

// parametersOf leaves out the flags that mean nothing for a method that only looks.
func parametersOf(spec *protocol.Spec) *parameters {
	if spec.Changes {
		return newParameters(spec.Request)
	}
	return newParameters(spec.Request, "dry_run", "plan", "wait")
}

// runWithConsent asks first if the call takes something away. A plan needs no question, since its dry run was seen.
func (s *session) runWithConsent(c call, options []client.Option) error {
	if err := s.checkDetached(c); err != nil {
		return err
	}
	if s.unattended || !c.spec.Removes && c.spec.Warning == "" || c.run().DryRun || c.run().Plan != "" {
		return s.runCall(c, options)
	}
	if err := s.requireTerminal(c.spec.Verb); err != nil {
		return err
	}
	if c.spec.Takes("plan") {
		return s.runAfterPreview(c, options)
	}
	if err := s.confirmChange(c, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.spec.Warning, display.Capitalise(c.spec.Verb), c.target))); err != nil {
		return err
	}
	return s.runCall(c, options)
}

func checkTarget(spec *protocol.Spec, target string) error {
	err := spec.CheckTarget(target)
	if err != nil && target == "" {
		return usageError("the %s's name is empty", spec.Target)
	}
	return err
}

func groupOf(spec *protocol.Spec) string {
	switch {
	case strings.Contains(spec.Verb, " "):
		return groupJobs
	case spec.Status, spec == protocol.Describe.Spec:
		return groupSystem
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
				line = append(line, flag, display.ShellWord(text))
			}
		default:
			_ = json.Unmarshal(body[name], &text) // anything but a string stays as it is spelt
			line = append(line, flag, display.ShellWord(text))
		}
	}
	return strings.Join(line, " ")
}
