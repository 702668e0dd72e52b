package ops

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

func compressed[Writer io.WriteCloser](newWriter func(io.Writer) Writer, text string) []byte {
	var out bytes.Buffer
	writer := newWriter(&out)
	_, _ = io.WriteString(writer, text) // a buffer takes everything
	writer.Close()
	return out.Bytes()
}

func gzipped(text string) amqp.Publishing {
	return amqp.Publishing{ContentType: "application/json", ContentEncoding: "gzip", Body: compressed(gzip.NewWriter, text)}
}

func gunzip(t *testing.T, stored []byte) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(reader)
	return string(text)
}

func TestFiltersAndSearchesDeleteByWhatABodySays(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		queue := r.QueueWith(nil)
		task := func(method, text string) amqp.Publishing {
			return amqp.Publishing{Headers: amqp.Table{"compression": method}, ContentEncoding: "utf-8", Body: compressed(zlib.NewWriter, text)}
		}
		r.Publish("", queue, task("application/x-gzip", `[["keep-me"]]`), task("application/x-gzip", `[["drop-me"]]`), task("application/x-brotli", "?"),
			amqp.Publishing{ContentType: "application/json; charset=ISO-8859-1", Body: []byte("[\"keep-me\", \"Z\xfcrich\"]")})
		if got := r.delete(queue, where(`!text.contains("keep-me")`)).want(1, 3); got.FilterErrors != 1 || got.Hint == "" {
			t.Errorf("the unreadable message is not reported: %+v", got.Counts)
		}
		r.delete(queue, protocol.Selection{Search: "ZÜRICH", Where: "size == 0"}).want(0, 3)
		r.delete(queue, protocol.Selection{Search: "ZÜRICH"}).want(1, 2)
		r.WaitDepth(queue, 2)
	})
}

func TestAListGivesTheDecodedTextAndAnExportDoesNot(t *testing.T) {
	r := oneType(t, "classic")
	queue := r.QueueWith(nil)
	r.Publish("", queue, gzipped(`{"id": 4711}`))
	listed, err := r.messages.List(t.Context(), r.call(queue), protocol.ListRequest{MaxBody: 6})
	if err != nil || listed.Messages[0].Decoded == nil || listed.Messages[0].Decoded.Text != `{"id":` {
		t.Fatalf("got %+v, %v", listed.Messages, err)
	}
	call, exported := r.call(queue), []protocol.Message(nil)
	call.Page = func(_ context.Context, page protocol.Page) error {
		exported = append(exported, page.Messages...)
		return nil
	}
	if _, err := r.messages.Export(t.Context(), call, protocol.ScanRequest{}); err != nil || len(exported) != 1 || exported[0].Decoded != nil {
		t.Errorf("the export has %+v, %v", exported, err)
	}
}

func TestDecodedTextCountsInTheSizeOfAReply(t *testing.T) {
	r := oneType(t, "classic")
	queue := r.QueueWith(nil)
	large := gzipped(string(make([]byte, 3<<20))) // each of these bytes takes six in JSON
	r.Publish("", queue, large, large, large, large)
	listed, err := r.messages.List(t.Context(), r.call(queue), protocol.ListRequest{MaxBody: math.MaxInt32})
	reply, _ := protocol.JSON.Marshal(listed)
	if err != nil || len(listed.Messages) == 0 || listed.Stopped != protocol.StoppedReplySize || len(reply) > protocol.MaxReplyBytes {
		t.Errorf("%d messages in %d bytes, stopped by %q: %v", len(listed.Messages), len(reply), listed.Stopped, err)
	}
}

func TestAPatchIsShownAndThenWrittenInEachMessagesOwnEncoding(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.QueueWith(nil), r.QueueWith(nil)
		r.Publish("", source, amqp.Publishing{Body: []byte("no JSON")}, gzipped(`{"id": 9007199254740993, "n": 1}`),
			amqp.Publishing{ContentType: "application/msgpack", Body: []byte("\x81\xa1n\x01")})
		request := protocol.MoveRequest{Selection: all, ToQueue: destination, Edit: protocol.Edit{Patch: `{"n": 2}`}, Run: protocol.Run{DryRun: true}}
		preview := r.move(source, request).want(0, 3)
		if len(preview.Edits) != 2 || *preview.Edits[1].Before != `{"n":1}` || *preview.Edits[1].After != `{"n":2}` {
			t.Errorf("the preview is %+v", preview.Counts)
		}
		request.DryRun = false
		if done := r.move(source, request).want(2, 1); done.Skipped[protocol.SkippedUnpatchable] != 1 || done.Edits != nil {
			t.Errorf("got %+v", done.Counts)
		}
		r.WaitDepth(destination, 2)
		got := r.Drain(destination)
		if gunzip(t, got[0].Body) != `{"id": 9007199254740993, "n": 2}` || string(got[1].Body) != "\x81\xa1n\x02" {
			t.Errorf("got %q and %q", got[0].Body, got[1].Body)
		}
	})
}

func TestANewBodyIsEncodedAsLabelledOrRefused(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig) {
		source, destination := r.QueueWith(nil), r.QueueWith(nil)
		r.Publish("", source, gzipped(`{"n": 1}`))
		request := protocol.RequeueRequest{Selection: protocol.Selection{Checksums: []string{r.list(source, 1)[0].Checksum}}, ToQueue: destination}
		request.Body = new(`{"n": 2`)
		r.requeue(source, request).wantCode(protocol.CodeBadRequest)
		request.Body = new(`{"n": 2}`)
		r.requeue(source, request).want(1, 0)
		r.WaitDepth(destination, 1)
		if got := r.Drain(destination)[0]; gunzip(t, got.Body) != `{"n": 2}` || got.ContentEncoding != "gzip" {
			t.Errorf("got %q as %s", got.Body, got.ContentEncoding)
		}
	})
}

func TestACostlyFilterEndsWithItsContext(t *testing.T) {
	r := oneType(t, "classic")
	const depth = 2000 // each of which uses up all the work that it is allowed
	queue := r.QueueWith(nil)
	r.Publish("", queue, slices.Repeat([]amqp.Publishing{{Body: []byte("[" + strings.Repeat("1,", 200) + "1]")}}, depth)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	call := r.call(queue)
	call.Progress = func(counts protocol.Counts) {
		if counts.Scanned > 0 {
			cancel()
		}
	}
	result, err := r.messages.List(ctx, call, protocol.ListRequest{Selection: where(`body.all(a, body.all(b, body.all(c, true)))`)})
	if err == nil || result.Complete || result.FilterErrors == 0 || result.Scanned == depth {
		t.Errorf("got %+v, %v", result.Counts, err)
	}
	r.WaitDepth(queue, depth)
}
