package archive

import (
	"slices"
	"strings"
	"testing"
)

func TestLinesOfAnyLengthAreReadWhole(t *testing.T) {
	var want, got []string
	for _, length := range []int{1, 4094, 4095, 4096, 2, 300_000, 3, 70_000} {
		want = append(want, strings.Repeat("x", length))
	}
	for line, err := range Entries(strings.NewReader(strings.Join(want, "\r\n"))) {
		if got = append(got, string(line.text)); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the %d lines that were read are not the %d that were written", len(got), len(want))
	}
}
