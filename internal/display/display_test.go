package display_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

func TestProgressFollowsWhicheverEndIsNearer(t *testing.T) {
	for name, c := range map[string]struct {
		counts           protocol.Counts
		wanted, done, of int
	}{
		"no limit":                 {protocol.Counts{Total: 1000, Scanned: 100, Matched: 3}, 0, 100, 1000},
		"a filter near its limit":  {protocol.Counts{Total: 1000, Scanned: 100, Matched: 9}, 10, 9, 10},
		"a filter with few hits":   {protocol.Counts{Total: 1000, Scanned: 900, Matched: 1}, 10, 900, 1000},
		"skips use up no limit":    {protocol.Counts{Total: 1000, Scanned: 12, Matched: 12, Skipped: map[string]int{"no_origin": 10}}, 10, 2, 10},
		"a limit above the queue":  {protocol.Counts{Total: 50, Scanned: 25, Matched: 25}, 1000, 25, 50},
		"arrivals after the start": {protocol.Counts{Total: 50, Scanned: 60, Matched: 60}, 0, 50, 50},
	} {
		if done, of := display.Progress(c.counts, c.wanted); done != c.done || of != c.of {
			t.Errorf("%s: %d of %d, want %d of %d", name, done, of, c.done, c.of)
		}
	}
}

func TestAHeadlineCountsOnlyWhatWasActedOn(t *testing.T) {
	matched := protocol.Counts{Total: 9, Matched: 5, Skipped: map[string]int{"no_origin": 2}}
	dry, copied := matched, matched
	dry.DryRun, copied.Published = true, 2
	for want, got := range map[string]string{
		"Would requeue 3 of 9 messages in q.": display.Headline(protocol.MessagesRequeue.Spec, "q", dry),
		"Copied 2 of 9 messages in q.":        display.Headline(protocol.MessagesCopy.Spec, "q", copied),
		"Exported 3 of 9 messages in q.":      display.Headline(protocol.MessagesExport.Spec, "q", matched),
		"Published 2 messages.":               display.Headline(protocol.MessagesPublish.Spec, "", copied),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoticesTellOfRotatedAndSavedMessages(t *testing.T) {
	notices := display.Notices(protocol.Counts{Rotated: 1200, Saved: 1, SavedTo: "warrener.saved.q"})

	if len(notices) != 2 || !strings.Contains(notices[0], "rotated 1,200 messages") || !strings.Contains(notices[1], "warrener.saved.q") {
		t.Errorf("got %q", notices)
	}
	if quiet := display.Notices(protocol.Counts{Matched: 3, Fits: new(3)}); len(quiet) > 0 {
		t.Errorf("a read that did no harm gave %q", quiet)
	}
}

func TestASelectionNamesEveryPartAndChecksumsThatCanBePasted(t *testing.T) {
	sum := strings.Repeat("0123456789abcdef", 4)
	selection := protocol.Selection{Checksums: slices.Repeat([]string{sum}, 20), Where: "size > 1", Limit: 2}

	got := display.Selection(selection, 1003)

	want := "the messages" + strings.Repeat(" 0123456789abcdef", 3) + " and 1,000 more, messages that match size > 1, at most 2"
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestIndentingNeverBlowsABodyUp(t *testing.T) {
	wideAndDeep := strings.Repeat("[", 30) + strings.Repeat("1,", 20_000) + "1" + strings.Repeat("]", 30)
	if got := display.Indent([]byte(wideAndDeep)); got != wideAndDeep {
		t.Errorf("%d bytes became %d", len(wideAndDeep), len(got))
	}
}
