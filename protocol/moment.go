package protocol

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Moment is a time as people type it: a date, a time of day or both, or how long ago.
type Moment string

var (
	spelledUnit = regexp.MustCompile(`([smhd])(ec(ond)?|in(ute)?|(ou)?r|ay)s?`)
	weeks       = regexp.MustCompile(`^(\d{1,4}) ?w(eeks?)?`)
	dateAndTime = regexp.MustCompile(`^(today|yesterday|\d{4}-\d\d-\d\d)?[ t]?(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?$`)
)

// Span returns the first and the last instant that m covers, which differ for a whole day.
// A time without a zone is in now's. Both are zero if m is empty.
func (m Moment) Span(now time.Time) (first, last time.Time, ok bool) {
	text := strings.ToLower(strings.Join(strings.Fields(TrimSearch(string(m))), " "))
	switch text {
	case "":
		return first, last, m == ""
	case "now":
		return now, now, true
	}
	if parts := dateAndTime.FindStringSubmatch(text); parts != nil && parts[1]+parts[2] != "" {
		return onCalendar(now, parts[1], parts[2], parts[3])
	}
	text = weeks.ReplaceAllStringFunc(text, func(term string) string {
		count, _ := strconv.Atoi(weeks.FindStringSubmatch(term)[1])
		return strconv.Itoa(7*count) + "d"
	})
	var ago Duration
	text = spelledUnit.ReplaceAllString(strings.TrimPrefix(strings.TrimSuffix(text, "ago"), "-"), "$1")
	err := ago.UnmarshalText([]byte(text))
	first = now.Add(-time.Duration(ago))
	return first, first, err == nil
}

func onCalendar(now time.Time, date, clock, zone string) (first, last time.Time, ok bool) {
	if zone == "z" || zone == "utc" {
		now = now.UTC()
	} else if zone != "" {
		offset, err := time.Parse("-0700", (strings.ReplaceAll(zone, ":", "") + "00")[:5])
		if err != nil {
			return first, last, false
		}
		_, seconds := offset.Zone()
		now = now.In(time.FixedZone("", seconds))
	}
	day := date
	switch date {
	case "", "today":
		day = now.Format(time.DateOnly)
	case "yesterday":
		day = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	if clock == "" {
		first, err := time.ParseInLocation(time.DateOnly, day, now.Location())
		return first, first.AddDate(0, 0, 1).Add(-time.Nanosecond), err == nil
	}
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	first, err := time.ParseInLocation(time.DateTime, day+" "+clock, now.Location())
	if date == "" && first.After(now) { // At three in the morning, 23:00 is last night's.
		first = first.AddDate(0, 0, -1)
	}
	return first, first, err == nil
}
