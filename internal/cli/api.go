package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

type apiFlags struct {
	Method string `arg:"" help:"GET, PUT, POST or DELETE."`
	Path   string `arg:"" help:"The path below /api, with any query; the vhost / is written %2F."`
	Body   string `arg:"" optional:"" help:"JSON for PUT and POST; - reads it from standard input."`
	yesFlag
}

func apiVerb() *verb {
	flags := &apiFlags{}
	return &verb{
		words: protocol.APIGet.Verb, group: groupAct, summary: "Call RabbitMQ's management API.",
		example: "warrener api GET " + protocol.APIGet.ExampleTarget, flags: kong.Plugins{flags}, run: flags.run,
	}
}

func (f *apiFlags) run(s *session) error {
	spec, err := protocol.Lookup(f.Method)
	if err != nil || spec.Target != protocol.TargetPath {
		return usageError("%q is not GET, PUT, POST or DELETE", f.Method)
	}
	body := []byte(f.Body)
	if f.Body == stdio {
		body, err = s.readBody(stdio)
		if err != nil {
			return err
		}
	}
	c := call{spec: spec, target: f.Path, request: protocol.Raw(body)}
	if spec.Warning != "" && !f.Yes {
		if err := s.requireTerminal(spec.Name); err != nil {
			return err
		}
		if err := s.confirmChange(c, fmt.Sprintf("%s %s %s", spec.Warning, spec.Name, f.Path)); err != nil {
			return err
		}
	}
	reply, err := s.send(c)
	if err != nil {
		return err
	}
	s.showResponse(reply.Status, reply.Body)
	if reply.Status >= http.StatusMultipleChoices {
		return protocol.Errorf(protocol.Code(apiCodePrefix+strconv.Itoa(reply.Status)),
			"the management API answered %d %s", reply.Status, http.StatusText(reply.Status))
	}
	return nil
}

func (s *session) showResponse(status int, body []byte) {
	var compact, indented bytes.Buffer
	switch {
	case len(body) == 0:
		if status < http.StatusMultipleChoices {
			s.note("%d %s", status, http.StatusText(status))
		}
	case json.Compact(&compact, body) != nil:
		if s.JSON {
			s.printValue(string(body))
			return
		}
		for _, line := range lines(string(body)) {
			s.say("%s", line)
		}
	case !s.JSON && json.Indent(&indented, append(display.SafeJSON(compact.Bytes()), '\n'), "", "  ") == nil:
		_, _ = indented.WriteTo(s) // Write keeps the error
	default:
		s.printJSON(compact.Bytes())
	}
}

// apiCodePrefix and the status make the code of a refusal by the management API.
const apiCodePrefix = "http_"

func exitByAPICode(code protocol.Code) int {
	status, err := strconv.Atoi(strings.TrimPrefix(string(code), apiCodePrefix))
	if err != nil {
		return 0
	}
	return cmp.Or(exitByStatus[status], exitFailed)
}
