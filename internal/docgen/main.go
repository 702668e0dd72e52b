// Command docgen writes the pages under docs/ that follow from the code: the
// method reference, the settings, the AsyncAPI document and the schema of the
// configuration file. Run it from the root of the checkout.
package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"text/template"

	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

//go:embed templates
var templates embed.FS

// pages are by file name. Each has a template of that name.
var pages = map[string]func(io.Writer, *template.Template) error{
	"reference.md":       writeReference,
	"asyncapi.yaml":      writeAsyncAPI,
	"settings.md":        writeSettings,
	"config.schema.json": writeConfigSchema,
}

func main() {
	for name := range pages {
		page, err := render(name)
		if err == nil {
			err = os.WriteFile(filepath.Join("docs", name), page, 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func render(name string) ([]byte, error) {
	layout, err := template.New(name+".tmpl").
		Funcs(template.FuncMap{"cell": cell, "anchor": anchor, "yaml": toYAML}).
		ParseFS(templates, "templates/"+name+".tmpl")
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if err := pages[name](&page, layout); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return page.Bytes(), nil
}

// writeSettings has envconfig name the settings, so that they are the ones it reads.
func writeSettings(page io.Writer, layout *template.Template) error {
	return envconfig.Usaget("WARRENER", &agent.Config{}, page, layout)
}

func writeConfigSchema(page io.Writer, layout *template.Template) error {
	schema, err := protocol.Schema(reflect.TypeFor[config.Config]())
	if err != nil {
		return err
	}
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "Warrener's configuration file"
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		return err
	}
	return layout.Execute(page, string(text))
}

// cell keeps plain text plain in a Markdown table.
var cell = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace

// anchor is the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return "#" + strings.ToLower(strings.NewReplacer(".", "", " ", "-").Replace(heading))
}
