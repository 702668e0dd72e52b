package protocol

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestEveryExampleIsAValidCommand(t *testing.T) {
	descriptions, err := Descriptions()
	if err != nil {
		t.Fatal(err)
	}
	for i, spec := range Methods() {
		description := descriptions[i]
		var schema jsonschema.Schema
		var example any
		err := errors.Join(spec.CheckTarget(description.Example.Target),
			json.Unmarshal(description.Request.RawMessage, &schema), json.Unmarshal(description.Example.Body.RawMessage, &example))
		resolved, resolveErr := schema.Resolve(nil)
		err = errors.Join(err, resolveErr)
		if err == nil {
			err = resolved.Validate(example)
		}
		if spec.Target != TargetPath {
			err = errors.Join(err, JSON.Decode(description.Example.Body.RawMessage, reflect.New(spec.Request).Interface()))
		}
		if err != nil {
			t.Errorf("%s: %v", spec.Name, err)
		}
	}
}

func TestLookupForgivesCaseAndSuggestsTheNearest(t *testing.T) {
	if spec, _ := Lookup(" get "); spec != APIGet.Spec {
		t.Errorf("get is %+v", spec)
	}
	_, err := Lookup("message.requeu")
	if !errors.Is(err, CodeUnknownMethod) || !strings.Contains(AsError(err).Hint, "messages.requeue") {
		t.Errorf("got %+v", err)
	}
}

func TestOnlyCommandsThatWriteAreJobs(t *testing.T) {
	for _, test := range []struct {
		spec    *Spec
		request any
		want    bool
	}{
		{MessagesMove.Spec, MoveRequest{}, true},
		{MessagesMove.Spec, MoveRequest{Run: Run{DryRun: true}}, false},
		{MessagesList.Spec, ListRequest{}, false},
		{MessagesList.Spec, ListRequest{Run: Run{Rotate: true}}, true},
		{MessagesPublish.Spec, PublishRequest{}, true},
		{JobsCancel.Spec, Scope{}, false},
	} {
		if test.spec.IsJob(test.request) != test.want {
			t.Errorf("%s with %+v: want %v", test.spec.Name, test.request, test.want)
		}
	}
}

func TestLongQueueNamesGetDistinctExchangesThatFit(t *testing.T) {
	long := strings.Repeat("q", MaxName-1)
	if a, b := DefaultNames.To(long+"a"), DefaultNames.To(long+"b"); a == b || len(a) > MaxName {
		t.Errorf("got %q and %q", a, b)
	}
}
