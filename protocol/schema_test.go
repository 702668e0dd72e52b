package protocol

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestAListedAMQP10MessageFitsItsSchema(t *testing.T) {
	t.Parallel()
	encoded, err := JSON.Marshal(Message{AMQP10: &AMQP10{Sections: []byte{0, 0x53, 0xff}}})
	if err != nil {
		t.Fatal(err)
	}
	var listed map[string]any
	if err := json.Unmarshal(encoded, &listed); err != nil {
		t.Fatal(err)
	}
	schema, err := Schema(reflect.TypeFor[AMQP10]())
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := resolved.Validate(listed["amqp10"]); err != nil {
		t.Error(err)
	}
}
