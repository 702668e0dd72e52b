package main

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"text/template"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/warrener/warrener/protocol"
)

func writeAsyncAPI(page io.Writer, layout *template.Template) error {
	all, err := methods()
	if err != nil {
		return err
	}
	type operation struct {
		method
		Progresses, Detaches, Pages bool
	}
	var operations []operation
	schemas := map[string]*jsonschema.Schema{}
	bodies := []reflect.Type{reflect.TypeFor[protocol.Accepted](), reflect.TypeFor[protocol.Page](), reflect.TypeFor[protocol.Error](),
		reflect.TypeFor[protocol.NewKind]()}
	for _, m := range all {
		bodies = append(bodies, m.Request, m.Result)
		takes := func(parameter string) bool {
			return m.Request.Kind() == reflect.Struct && memberOf(m.Request, parameter).Type != nil
		}
		operations = append(operations, operation{m, takes("progress"), m.Waits, m.Pages})
	}
	for _, body := range bodies {
		schemas[body.Name()], err = protocol.Schema(body)
		if err != nil {
			return err
		}
	}
	return layout.Execute(page, struct {
		Names   protocol.Names
		Methods []operation
		States  []protocol.JobState
		Schemas map[string]*jsonschema.Schema
	}{protocol.DefaultNames, operations, protocol.JobStates, schemas})
}

// toYAML writes a value's JSON as a block of YAML, indented by so many spaces.
func toYAML(indent int, value any) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	var tree yaml.Node // keeps the order of an object's members
	if err := yaml.Unmarshal(encoded, &tree); err != nil {
		return "", err
	}
	restyle(&tree)
	var block strings.Builder
	encoder := yaml.NewEncoder(&block)
	encoder.SetIndent(2)
	if err := encoder.Encode(&tree); err != nil {
		return "", err
	}
	margin := "\n" + strings.Repeat(" ", indent)
	return strings.ReplaceAll("\n"+strings.TrimSpace(block.String()), "\n", margin), nil
}

// restyle drops JSON's quotes, and keeps its brackets only around scalars.
func restyle(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
		if child.Kind != yaml.ScalarNode {
			node.Style = 0
		}
	}
}
