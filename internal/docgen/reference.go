package main

import (
	"io"
	"reflect"
	"text/template"

	"github.com/warrener/warrener/protocol"
)

// method is a row of the table with what describe says of it.
type method struct {
	*protocol.Spec
	Described protocol.Description
}

func methods() ([]method, error) {
	descriptions, err := protocol.Descriptions()
	if err != nil {
		return nil, err
	}
	all := make([]method, len(descriptions))
	for i, spec := range protocol.Methods() {
		all[i] = method{spec, descriptions[i]}
	}
	return all, nil
}

func writeReference(page io.Writer, layout *template.Template) error {
	all, err := methods()
	if err != nil {
		return err
	}
	type section struct {
		method
		Takes, Gives *shape
	}
	var sections []section
	var known catalogue
	for _, m := range all {
		sections = append(sections, section{m, known.use(m.Request), known.use(m.Result)})
	}
	known.link(reflect.TypeFor[protocol.Accepted]())
	known.link(reflect.TypeFor[protocol.Page]())
	known.link(reflect.TypeFor[protocol.Error]())
	if known.err != nil {
		return known.err
	}
	return layout.Execute(page, struct {
		Methods []section
		Shapes  []*shape
		Codes   []protocol.CodeInfo
	}{sections, known.shared(), protocol.Codes})
}
