package protocol

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/vmihailenco/msgpack/v5"
)

// PingResult is what ping gives.
type PingResult struct {
	Version  string   `json:"version"`
	Instance string   `json:"instance" help:"Which replica answered."`
	Lacks    []string `json:"lacks,omitempty" help:"What the agent has to work without, and what follows from that."`
}

// DescribeResult is what describe gives.
type DescribeResult struct {
	PingResult
	Methods []Description `json:"methods"`
}

// Description is a row of the method table, for callers.
type Description struct {
	Name    string   `json:"name"`
	Summary string   `json:"summary"`
	Target  Target   `json:"target" help:"What the routing key names."`
	Role    Role     `json:"role" help:"The weakest role that may call it."`
	Changes bool     `json:"changes"`
	Request Document `json:"request" help:"The JSON Schema of the parameters."`
	Result  Document `json:"result" help:"The JSON Schema of the result."`
	Example Example  `json:"example"`
}

// Example is a command that works.
type Example struct {
	Target string   `json:"target"`
	Body   Document `json:"body"`
}

// Document is JSON that stays a structure, not a string, in either encoding.
type Document struct{ json.RawMessage }

// EncodeMsgpack converts the JSON.
func (d Document) EncodeMsgpack(enc *msgpack.Encoder) error {
	var value any
	if err := json.Unmarshal(d.RawMessage, &value); err != nil {
		return err
	}
	enc.UseCompactFloats(true) // 5 must not become 5.0
	defer enc.UseCompactFloats(false)
	return enc.Encode(value)
}

// DecodeMsgpack converts to JSON.
func (d *Document) DecodeMsgpack(dec *msgpack.Decoder) error {
	value, err := dec.DecodeInterface()
	if err == nil {
		d.RawMessage, err = JSON.Marshal(value)
	}
	return err
}

// Descriptions describes every method.
func Descriptions() ([]Description, error) {
	descriptions := make([]Description, len(table))
	for i, spec := range table {
		request, err := Schema(spec.Request)
		if err != nil {
			return nil, err
		}
		result, err := Schema(spec.Result)
		if err != nil {
			return nil, err
		}
		description := &descriptions[i]
		*description = Description{
			Name: spec.Name, Summary: spec.Summary, Target: spec.Target, Role: spec.Role, Changes: spec.Changes,
			Example: Example{Target: spec.ExampleTarget},
		}
		example := spec.Example
		if raw, ok := example.(Raw); ok {
			example = json.RawMessage(raw)
		}
		for document, value := range map[*Document]any{
			&description.Request: request, &description.Result: result, &description.Example.Body: example,
		} {
			document.RawMessage, err = JSON.Marshal(value)
			if err != nil {
				return nil, err
			}
		}
	}
	return descriptions, nil
}

// Schema returns the JSON Schema of a request or result type.
func Schema(of reflect.Type) (*jsonschema.Schema, error) {
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[Time]():     {Type: "string", Format: "date-time"},
		reflect.TypeFor[Duration](): {Type: "string", Examples: []any{"30s"}},
		reflect.TypeFor[Headers]():  {Type: "object"},
		reflect.TypeFor[Binary]():   {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[Patch]():    {Types: []string{"object", "string"}},
		reflect.TypeFor[Document](): {Types: []string{"object", "null"}},
		reflect.TypeFor[Raw]():      {Description: "JSON, as the management API defines it."},
	}}
	message, err := jsonschema.For[wireMessage[string]](options)
	if err != nil {
		return nil, err
	}
	message.Required = nil // publish needs none of the fields that list gives
	options.TypeSchemas[reflect.TypeFor[Message]()] = message
	schema, err := jsonschema.ForType(of, options)
	if err != nil {
		return nil, err
	}
	addHelp(schema, of)
	return schema, nil
}

// addHelp copies the help tags, which the CLI reads too, into a schema.
func addHelp(schema *jsonschema.Schema, of reflect.Type) {
	switch {
	case schema == nil:
	case of == reflect.TypeFor[Message]():
		addHelp(schema, reflect.TypeFor[wireMessage[string]]())
	case of.Kind() == reflect.Pointer:
		addHelp(schema, of.Elem())
	case of.Kind() == reflect.Slice:
		addHelp(schema.Items, of.Elem())
	case of.Kind() == reflect.Map:
		addHelp(schema.AdditionalProperties, of.Elem())
	case of.Kind() == reflect.Struct:
		for name, field := range wireFields(of) {
			if property := schema.Properties[name]; property != nil {
				property.Description = field.Tag.Get("help")
				addHelp(property, field.Type)
			}
		}
	}
}
