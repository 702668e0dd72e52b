package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

func mustRender(t *testing.T, name string) string {
	t.Helper()
	page, err := render(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheGeneratedPagesAreUpToDate(t *testing.T) {
	t.Parallel()
	for name := range pages {
		committed, err := os.ReadFile("../../docs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(committed), mustRender(t, name)); diff != "" {
			t.Errorf("docs/%s is out of date; run make docs\n%s", name, diff)
		}
	}
}

func TestEveryLinkWithinTheReferenceLeadsToOneHeading(t *testing.T) {
	t.Parallel()
	page, headings := mustRender(t, "reference.md"), map[string]int{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		headings[anchor(heading[1])]++
	}
	for _, link := range regexp.MustCompile(`\]\((#.*?)\)`).FindAllStringSubmatch(page, -1) {
		if count := headings[link[1]]; count != 1 {
			t.Errorf("%s leads to %d headings", link[1], count)
		}
	}
}

func TestEveryAsyncAPIReferenceResolves(t *testing.T) {
	t.Parallel()
	page := mustRender(t, "asyncapi.yaml")
	var document map[string]any
	if err := yaml.Unmarshal([]byte(page), &document); err != nil {
		t.Fatal(err)
	}
	for _, reference := range regexp.MustCompile(`\$ref: "#/(.*?)"`).FindAllStringSubmatch(page, -1) {
		object := document
		for step := range strings.SplitSeq(reference[1], "/") {
			object, _ = object[step].(map[string]any)
		}
		if object == nil {
			t.Errorf("%s leads nowhere", reference[1])
		}
	}
}

func TestEverySettingIsExplained(t *testing.T) {
	t.Parallel()
	rows := strings.Split(mustRender(t, "settings.md"), "\n")
	if i := slices.IndexFunc(rows, func(row string) bool { return strings.HasSuffix(row, "|  |") }); i >= 0 {
		t.Errorf("a desc tag is missing: %s", rows[i])
	}
}
