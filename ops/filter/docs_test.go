package filter

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func readManual(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/filters.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheManualsExamplesCompile(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```cel\n(.*?)```").FindAllStringSubmatch(readManual(t), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, block := range blocks {
		for line := range strings.Lines(block[1]) {
			compile(t, line)
		}
	}
}

func TestTheManualsPatternsAreRight(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile("(?m)^\\| `([^`]*)` \\| `([^`]*#[^`]*)` \\|$").FindAllStringSubmatch(readManual(t), -1)
	if len(rows) == 0 {
		t.Fatal("the manual has no patterns")
	}
	for _, row := range rows {
		if got := pattern(row[1]); got != row[2] {
			t.Errorf("%q gives %q, not %q", row[1], got, row[2])
		}
	}
}

func TestTheManualNamesEveryVariableAndField(t *testing.T) {
	t.Parallel()
	manual := readManual(t)
	for name := range strings.SplitSeq(names(variables)+", "+names(records[originType])+", "+names(records[propertiesType]), ", ") {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
