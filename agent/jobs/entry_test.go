package jobs

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warrener/warrener/protocol"
)

func TestAnEntryIsReadAsItWasWritten(t *testing.T) {
	const awkward = "a \"b\" \\ <é> \u2028 \x00 🐇"
	want := keyed(KindEnd, "job", protocol.JobCancelled, epoch.Add(123456789))
	want.Version, want.AllKeys, want.Parameters, want.Delivery = entryVersion, true, Sum("a"), Sum("b")
	job := want.Job
	job.Target, job.ToExchange, job.CancelledBy, job.Ended = awkward, new(""), new(awkward), &job.Started
	job.Selection = protocol.Selection{Where: awkward, Checksums: []string{"a", "b"}, Limit: 1 << 30, All: true}
	job.Error = &protocol.Error{Code: protocol.CodeCancelled, Message: awkward, Hint: awkward}
	job.Result.Destinations[awkward], job.Result.Destinations[""], job.Result.Removed = 1, 2, 3
	body, err := protocol.JSON.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}

	got := ParseEntry(body)
	clear(body) // an entry that shared it would keep it alive

	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
