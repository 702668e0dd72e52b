package cli

import (
	"bytes"
	"context"
	"reflect"
	"testing"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// answering is a transport that gives every command one result.
type answering struct{ result any }

func (a answering) Send(_ context.Context, command *client.Command) (client.Reply, error) {
	body, err := command.Codec.Marshal(a.result)
	return client.Reply{Status: protocol.StatusOK, Body: body, Codec: command.Codec}, err
}

func (answering) Close() {}

func TestANewRowGetsAVerbThatPrintsItsResult(t *testing.T) {
	t.Parallel()
	connected, err := client.Dial(t.Context(), client.Config{URL: testenv.New(t).AMQPURL})
	if err != nil {
		t.Fatal(err)
	}
	defer connected.Close()
	message := protocol.Message{Checksum: "c0ffee", Body: []byte("the oldest"), Size: 10}
	counts := protocol.NewCounts()
	counts.Total, counts.Matched, counts.Complete = 9, 4, true
	type rule struct {
		Name   string `json:"name"`
		Paused bool   `json:"paused"`
	}
	for _, c := range []struct {
		result any
		says   []string
	}{
		{message, []string{"c0ffee", "the oldest"}},
		{[]string{"one", "two"}, []string{"one, two"}},
		{[]rule{{"timeouts", true}}, []string{"PAUSED", "timeouts"}},
		{struct {
			Largest *protocol.Message `json:"largest"`
			Bytes   int               `json:"total_bytes"`
			Rules   []rule            `json:"rules"`
			protocol.Counts
		}{&message, 1234, []rule{{"old", false}}, counts}, []string{"the oldest", "total bytes  1,234", "old", "4 of 9 messages"}},
	} {
		row := &protocol.Spec{
			Name: "new.one", Verb: "new", Target: protocol.TargetQueue,
			Request: reflect.TypeFor[protocol.Scope](), Result: reflect.TypeOf(c.result),
		}
		var stdout bytes.Buffer
		s := &session{Options: Options{Stdout: &stdout, Stderr: t.Output()}, ctx: t.Context(), verb: methodVerb(row)}
		s.client = connected.Through(answering{c.result})
		reflect.ValueOf(s.verb.flags[0]).Elem().Field(0).SetString("orders.dlq")

		if err := s.verb.run(s); err != nil {
			t.Errorf("%T: %v", c.result, err)
		}

		outcome{t: t, stdout: stdout.String()}.says(c.says...)
	}
}
