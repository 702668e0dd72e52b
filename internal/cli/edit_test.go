package cli

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/protocol"
)

// gzipQueue is a new queue with one compressed JSON message, and that message's checksum.
func (u user) gzipQueue(text string) (queue, checksum string) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := io.WriteString(writer, text); err != nil || writer.Close() != nil {
		u.t.Fatal("cannot compress:", err)
	}
	queue = u.Queue()
	u.Publish("", queue, amqp.Publishing{ContentType: "application/json", ContentEncoding: "gzip", Body: packed.Bytes()})
	return queue, u.onlyMessage(queue).Checksum
}

func (u user) onlyMessage(queue string) protocol.Message {
	u.t.Helper()
	u.WaitDepth(queue, 1)
	return decoded[protocol.ListResult](u.run(0, "list", queue, "--json")).Messages[0]
}

func (u user) wantDecoded(queue, want string) {
	u.t.Helper()
	if got := u.onlyMessage(queue).Decoded; got == nil || got.Text != want {
		u.t.Errorf("got %+v, want %s", got, want)
	}
}

func TestAListShowsACompressedBodyAsTextAndAMistakeSaysWhatToType(t *testing.T) {
	u := newUser(t)
	queue, _ := u.gzipQueue(`{"id": 4711}`)
	u.run(0, "list", queue, "--search", "4711").says(`{"id":4711}`)
	u.run(0, "list", queue, "--full").says(`"id": 4711`, "gzip")
	u.run(0, "list", queue, "--where", `body.id == "4711"`).says("write 4711 without quotes")
	u.run(2, "summary", queue, "--where", "4711").says(`--search with "4711"`)
	u.run(2, "delete", queue, "--search", " ", "--yes")
	u.run(0, "delete", queue, "--search", "4712", "--yes")
	u.WaitDepth(queue, 1)
}

func TestAPatchIsShownBeforehandAndRecordedWithoutItsContent(t *testing.T) {
	u := newUser(t)
	source, _ := u.gzipQueue(`{"id": 7, "city": "Zurich"}`)
	destination := u.Queue()
	move := []string{"move", source, "--all", "--to-queue", destination, "--patch", `{"city": "Genève"}`}
	u.run(0, append(move, "--dry-run")...).says(`-   "city": "Zurich"`, `+   "city": "Genève"`)
	job := decoded[protocol.Counts](u.run(0, append(move, "--yes", "--json")...)).Job
	u.wantDecoded(destination, `{"id": 7, "city": "Genève"}`)
	u.run(0, "jobs", "get", job).says("edited")
	if record := u.run(0, "jobs", "list", "--json").says(`"edited":["body"]`).stdout; strings.Contains(record, "Gen") || strings.Contains(record, "Zurich") {
		t.Errorf("the journal quotes a body: %s", record)
	}
}

func TestABodyFileIsTextInAnyUsualSavingOrIsRefused(t *testing.T) {
	u := newUser(t)
	source, checksum := u.gzipQueue(`{}`)
	destination := u.Queue()
	mend := []string{"move", source, "--checksum", checksum, "--to-queue", destination, "--yes", "--body-file", "-"}
	u.piping("[\"Z\xfcrich\"]").run(2, mend...).says("not UTF-8")
	u.piping("{\n\"a\": }").run(2, mend...).says("line 2")
	u.piping("").run(2, mend...).says("empty")
	u.piping("[]").run(2, append(mend, "--body", "[]")...)
	u.piping("\xff\xfe[\x001\x00]\x00").run(0, mend...)
	u.wantDecoded(destination, "[1]")
}

func TestAnEditorMendsOneMessageAndNoTypingIsLost(t *testing.T) {
	u := newUser(t)
	padding := strings.Repeat("x", 100)
	source, checksum := u.gzipQueue(`{"id":9007199254740993,"state":"old","note":"` + padding + `"}`)
	destination, drafts := u.Queue(), t.TempDir()
	edit := func(editor, wantOutput string, wantDrafts int) {
		t.Helper()
		command := u.bash("warrener move " + source + " --checksum " + checksum + " --to-queue " + destination + " --edit --yes")
		command.Env = append(command.Env, "EDITOR="+editor, "TMPDIR="+drafts)
		output, _ := command.CombinedOutput()
		if kept, _ := os.ReadDir(drafts); !strings.Contains(string(output), wantOutput) || len(kept) != wantDrafts {
			t.Fatalf("with %s, %d drafts are left:\n%s", editor, len(kept), output)
		}
	}
	edit(`f() { echo >>"$1"; }; f`, "not edited", 0)
	edit("false", "the editor failed", 0)
	edit(`f() { echo , >>"$1"; }; f`, "Your edit is kept", 1)
	edit(`f() { text=$(sed s/old/new/ "$1"); echo "$text" >"$1"; }; f`, "Moved 1", 1)
	u.wantDecoded(destination, `{"id":9007199254740993,"state":"new","note":"`+padding+`"}`)
}
