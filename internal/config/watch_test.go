package config

import (
	"strings"
	"testing"
	"time"
)

func TestAWatchEntryHasDefaultsAndNamesItsMistakes(t *testing.T) {
	t.Parallel()
	file, err := parse("f", `watch: [{queues: '\.dlq$'}]`)
	if err != nil {
		t.Fatal(err)
	}
	if entry := file.Watch[0]; entry.Interval() != time.Minute || !entry.Covers("/", "/", "a.dlq") || entry.Covers("/", "prod", "a.dlq") {
		t.Errorf("the entry is %+v", entry)
	}
	for entry, want := range map[string]string{
		`{every: 1m}`:              "queues is missing",
		`{queues: ""}`:             "queues is empty",
		`{queues: "*.dlq"}`:        "queues must be a regular expression",
		`{queues: a, vhosts: "("}`: "vhosts must be a regular expression",
		`{queues: a, every: 0s}`:   "at least 1s",
	} {
		if _, err := parse("f", "watch:\n  - "+entry); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}

func TestAnEntryOfProtocolsIsCheckedAsOneOfWatchIs(t *testing.T) {
	for queues, want := range map[string]string{`""`: "queues is empty", `"*.dlq"`: "queues must be a regular expression"} {
		_, err := parse("config.yaml", "protocols: [{protocol: amqp-0-9-1, queues: "+queues+"}]")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("queues: %s gives %v, want %q", queues, err, want)
		}
	}
}
