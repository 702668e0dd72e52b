package cli

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

// A real delete's worth of messages would make a test slow.
func init() { checksumsPerDelete = 70 }

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "export.jsonl") }

func wantNothingBeside(t *testing.T, path string) {
	t.Helper()
	if left, err := os.ReadDir(filepath.Dir(path)); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestImportRestoresEveryPropertyAndHeaderType(t *testing.T) {
	t.Parallel()
	testenv.EachQueueType(t, func(t *testing.T, env *testenv.Env) {
		u, path := withAgent(t, env), newPath(t)
		at := time.Unix(1_700_000_000, 0)
		sent := amqp.Publishing{
			ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
			Expiration: "600000", MessageId: "m", Timestamp: at, Type: "t", AppId: "app", Body: []byte("\xff\x00\n"),
			Headers: amqp.Table{
				"i8": int8(-1), "u8": uint8(2), "i16": int16(3), "i32": int32(4), "i64": int64(math.MaxInt64), "f32": float32(1.5), "f64": 2.0,
				"decimal": amqp.Decimal{Scale: 2, Value: 150}, "time": at, "bytes": []byte{0, 1}, "text": "\u202e\x7f", "null": nil,
				"nested": amqp.Table{"list": []any{int32(1), "x", true}},
			},
		}
		queue, exchange := u.Queue(), u.Exchange("fanout", nil)
		u.Bind(queue, exchange, "", nil)
		u.Publish(exchange, "order.paid", sent)

		u.run(exitOK, "export", queue, path, "--remove", "--yes").says("Exported 1 of 1", "Removed 1 message")
		u.WaitDepth(queue, 0)
		u.run(exitOK, "import", queue, path).says("Imported 1 of 1")

		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the file is not private: %v, %v", info, err)
		}
		d := u.Drain(queue)[0]
		for _, added := range []string{protocol.HeaderJob, protocol.HeaderOriginalExchange, "x-delivery-count"} {
			delete(d.Headers, added)
		}
		got := amqp.Publishing{
			ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
			CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
			Timestamp: d.Timestamp, Type: d.Type, AppId: d.AppId, Body: d.Body, Headers: d.Headers,
		}
		if diff := cmp.Diff(sent, got); diff != "" || d.RoutingKey != "order.paid" {
			t.Errorf("key %q\n%s", d.RoutingKey, diff)
		}
	})
}

func TestAShortExportLeavesNoFileAndRemovesNothing(t *testing.T) {
	u, path := newUser(t, smallBudget), newPath(t)
	queue := u.Queue()
	u.Fill(queue, 300, 0)

	u.run(exitPartial, "export", queue, path, "--remove", "--yes").says("the export is short", "no file was written", "--rotate")
	u.run(exitPartial, "export", queue).says("error: the export is short")
	u.run(exitNotFound, "export", "missing", path)

	wantNothingBeside(t, path)
	u.WaitDepth(queue, 300)
}

func TestExportReplacesAFileOnlyWhenAsked(t *testing.T) {
	u, path := newUser(t), newPath(t)
	queue := u.Queue("new")
	late, err := newDraft(path, false)
	if err != nil {
		t.Fatal(err)
	}
	defer late.discard()
	u.run(exitOK, "export", u.Queue("old"), path)

	u.run(exitUsage, "export", queue, path).says("exists", "--overwrite")
	u.run(exitUsage, "export", queue, path, "--overwrite", "--remove", "--yes").says("only copy")
	u.run(exitNotFound, "export", "missing", path, "--overwrite")
	if late.commit() == nil {
		t.Error("an export that began earlier replaced the file")
	}
	u.run(exitOK, "import", queue, path)
	u.run(exitOK, "export", queue, path, "--overwrite").says("Exported 2")

	u.WantBodies(queue, "new", "old")
}

func TestRemoveTakesEveryTwinFromADeepQueueInSeveralCommands(t *testing.T) {
	u, path := newUser(t, smallBudget), newPath(t)
	var all, kept, taken []string
	for i := range 160 {
		kept, taken = append(kept, fmt.Sprint("keep ", i)), append(taken, fmt.Sprint("twin ", i%3))
		all = append(all, kept[i], taken[i])
	}
	queue, restored := u.Queue(all...), u.Queue()

	counts := decoded[protocol.Counts](u.run(exitOK, "export", queue, path, "--where", `text.startsWith("twin")`, "--rotate", "--remove", "--yes", "--json"))
	u.run(exitOK, "import", restored, path)

	if counts.Removed != 160 || counts.Scanned != counts.Removed+counts.Kept {
		t.Errorf("counts: %+v", counts)
	}
	u.WantBodies(queue, kept...)
	u.WantBodies(restored, taken...)
}

func TestRemoveLeavesWhatTheFileCannotRestore(t *testing.T) {
	u, path := newUser(t), newPath(t)
	queue, exchange := u.Queue(), u.Exchange("fanout", nil)
	u.Bind(queue, exchange, "", nil)
	// Its headers leave no room in a frame for those that an import adds.
	crowded := amqp.Publishing{Headers: amqp.Table{"trace": strings.Repeat("x", 130_500)}}
	u.Publish(exchange, "other", testenv.Messages("twin")...)
	u.Publish(exchange, "wanted", append(testenv.Messages("twin"), crowded)...)

	u.run(exitPartial, "export", queue, path, "--where", `routing_key == "wanted"`, "--remove", "--yes").says("Removed 1 message", "line 2")

	u.WaitDepth(queue, 2)
	if left := u.Drain(queue); left[0].RoutingKey != "other" || left[1].Headers["trace"] == nil {
		t.Errorf("left: the key %q, and the body %q", left[0].RoutingKey, left[1].Body)
	}
}

// firstRelease is format 1 as it was first written. Every later release must read it.
const firstRelease = `{"warrener_export":1,"checksum":"00","exchange":"shop","routing_key":"k","redelivered":true,"properties":{"delivery_mode":2},` +
	`"headers":{"n":1},"types":{"/headers/n":"int32"},"body":"é","body_encoding":"text","size":2,"truncated":false}`

func line(body string) string { return fmt.Sprintf(`{"body":%q,"warrener_export":1}`, body) }

func TestImportReadsAFileHoweverItWasSaved(t *testing.T) {
	u := newUser(t)
	queue, clean := u.Queue(), firstRelease+"\n"+line("b")+"\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{
		clean, utf16, strings.TrimSpace(clean), strings.ReplaceAll("\n"+clean, "\n", " \r\n\r\n\t"), "\uFEFF" + strings.Replace(clean, "\n", "\n\uFEFF", 1),
	} {
		u.piping(saved).run(exitOK, "import", queue, "-")
		u.WantBodies(queue, "é", "b")
	}
}

func TestImportNamesABadLineBeforePublishingAny(t *testing.T) {
	u := newUser(t)
	queue := u.Queue()
	with := func(field string) string { return `{"warrener_export":1,"body":"",` + field + `}` }
	for bad, says := range map[string]string{
		firstRelease[:80]:                           "not valid JSON",
		"[1]":                                       "not a JSON object",
		`{"body":"x"}`:                              `no number in "warrener_export"`,
		with(`"body_encoding":7`):                   "body_encoding",
		`{"warrener_export":2,"body":"x"}`:          "this release reads 1",
		`{"warrener_export":1,"body":{"id":1}}`:     "must be a string",
		`{"warrener_export":1,"body":"` + "\xe9\"}": "not UTF-8",
		with(`"header":{}`):                         `unknown field "header"`,
		with(`"truncated":true`):                    "only the start of its body",
		with(`"amqp10":{"sections":"AAAA"}`):        "amqp10.sections",
		with(`"body_encoding":"hex"`):               "body_encoding",
		with(`"properties":{"expiration":"soon"}`):  "expiration",
		with(`"headers":{"BCC":["q"]}`):             "BCC",
	} {
		u.piping(line("good")+"\n\n"+bad+"\n").run(exitUsage, "import", queue, "-").says("line 3: ", says, "nothing was published")
	}
	u.piping("["+line("a")+",").run(exitUsage, "import", queue, "-", "--from-message", "5").says("the file ends before its array")
	u.piping(line("good")).run(exitOK, "import", queue, "-", "--dry-run").says("Would import 1 message")
	u.WantBodies(queue)
}

func TestAFailedImportSaysWhereToGoOn(t *testing.T) {
	u := newUser(t)
	queue := u.QueueWith(amqp.Table{"x-max-length": int32(batchMessages)})
	u = u.piping(strings.Repeat(line("early")+"\n", batchMessages) + line("late"))

	u.run(exitUnsafe, "import", queue, "-").says("Imported 2,000 of 2,001", "nothing from line 2001 on", "--from-line 2001")
	u.run(exitOK, "delete", queue, "--all", "--yes").says("Deleted 2,000")
	u.run(exitOK, "import", queue, "-", "--from-line", "2001")

	u.WantBodies(queue, "late")
}
