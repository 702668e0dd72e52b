package trash

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"

	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// maxQueues is how many trash queues one caller may have for one source. Each costs the broker memory and files
// until it expires, so a script that deletes one message at a time would otherwise bring the broker down.
const maxQueues = 1000

// checkLimit refuses a trash queue beyond the limit. If the queues cannot be counted, it refuses nothing.
func (b *Bin) checkLimit(ctx context.Context) error {
	if b.countInVhost(ctx) < b.limit {
		return nil
	}
	queues, _ := b.link.Management.TrashQueues(ctx, b.link.Vhost)
	own := 0
	for _, queue := range queues {
		if queue.Trash.Caller == b.owner.Caller && queue.Trash.Queue == b.source.Name {
			own++
		}
	}
	if own < b.limit {
		return nil
	}
	return protocol.Errorf(protocol.CodeUnsupportedQueue, "each job takes a queue there, and user %q already has %d for %q", b.owner.Caller, own, b.source.Name).
		WithHint("wait until the oldest have expired, and then select many messages in one command, as with `where` or `checksums`")
}

// countInVhost counts the trash queues by their exchanges, which the broker lists far faster than queues.
func (b *Bin) countInVhost(ctx context.Context) int {
	const maxResponse = 1 << 20
	names := b.link.Names
	query := url.Values{
		"name": {"^" + regexp.QuoteMeta(names.To(string(names)+".trash."))}, "use_regex": {"true"},
		"page": {"1"}, "page_size": {"1"}, "columns": {"name"}, "disable_stats": {"true"},
	}
	var page struct {
		Count int `json:"filtered_count"`
	}
	response, err := b.link.Management.Do(ctx, http.MethodGet, mgmt.Path("exchanges", b.link.Vhost)+"?"+query.Encode(), nil, maxResponse)
	if err != nil || json.Unmarshal(response.Body, &page) != nil {
		return 0
	}
	return page.Count
}
