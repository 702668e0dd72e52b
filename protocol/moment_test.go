package protocol_test

import (
	"testing"
	"time"

	"github.com/warrener/warrener/protocol"
)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2027, 1, 4, 3, 0, 0, 0, time.FixedZone("", 3600))
	for typed, want := range map[protocol.Moment]string{
		"2h": "01-04 00:00:00", " 90 Minutes ago\r\n": "01-04 00:30:00", "-1h30m": "01-04 00:30:00", "3 days": "01-01 02:00:00", "1 hr 5 secs": "01-04 00:59:55",
		"1 week ago": "12-28 02:00:00", "now": "01-04 02:00:00", "Today": "01-03 23:00:00", "yesterday 9:15": "01-03 08:15:00", "02:30": "01-04 01:30:00", "23:00": "01-03 22:00:00",
		"2027-01-02": "01-01 23:00:00", "2027-01-02 03:00": "01-02 02:00:00", "2027-01-02 03:00 UTC": "01-02 03:00:00",
		"2027-01-02T03:00:00.5Z": "01-02 03:00:00", "2027-01-02T03:00:00-05:30": "01-02 08:30:00", "2027-01-02 03:00:00 +0200": "01-02 01:00:00",
	} {
		first, _, ok := typed.Span(now)
		if got := first.UTC().Format("01-02 15:04:05"); !ok || got != want {
			t.Errorf("%q is %s (%v), want %s", typed, got, ok, want)
		}
	}
	if first, last, _ := protocol.Moment("2027-01-02").Span(now); last.Sub(first) != 24*time.Hour-1 {
		t.Errorf("a date runs from %v to %v", first, last)
	}
	for _, typed := range []protocol.Moment{" ", "5", "ago", "1 month", "01/02/2027", "2027-02-30", "25:00", "utc", "tomorrow"} {
		if first, _, ok := typed.Span(now); ok {
			t.Errorf("%q is taken for %v", typed, first)
		}
	}
}
