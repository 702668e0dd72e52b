package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestAFileAnswersAsItsQueueDoes(t *testing.T) {
	t.Parallel()
	u := withoutAgent(t, testenv.New(t))
	queue, work := u.Queue(), u.Queue()
	var messages []amqp.Publishing
	for id := range 15 {
		death := amqp.Table{"queue": []string{work, "gone"}[id%2], "reason": "rejected", "count": int64(1), "time": time.Unix(int64(1e9+id), 0)}
		messages = append(messages, amqp.Publishing{Headers: amqp.Table{"x-death": []any{death}, "n": int32(id % 3)}, Body: fmt.Appendf(nil, `{"id":%d}`, id)})
	}
	u.Publish("", queue, append(messages, amqp.Publishing{Body: []byte{0xff}})...)
	third := decoded[protocol.ListResult](u.run(exitOK, "list", queue, "--all", "--json")).Messages[2].Checksum // and now all are redelivered
	path := filepath.Join(t.TempDir(), "saved.jsonl")
	u.run(exitOK, "export", queue, path)
	saved, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, question := range [][]string{
		{"list"}, {"list", "--where", "body.id > 11", "--max-body", "3"}, {"list", "--checksum", third[:16]}, {"list", "--where", `body.id == "7"`},
		{"summary"}, {"summary", "--search", "GONE", "--limit", "5", "--group-by", "headers.n", "--max-groups", "2"},
	} {
		ask := func(u user, source ...string) map[string]any {
			return decoded[map[string]any](u.run(exitOK, append(append(source, question[1:]...), "--json")...))
		}
		want := ask(u, question[0], queue)
		for _, got := range []map[string]any{ask(offline(t), question[0], "--file", path), ask(offline(t).piping(string(saved)), question[0], "--file", "-")} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%q (-queue +file):\n%s", question, diff)
			}
		}
	}
	offline(t).run(exitOK, "summary", "--file", path).says(path+": 16 messages", "warrener list --file "+path+" --where ", "is gone")
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	const death = `"headers":{"x-death":[{"count":1,"queue":"orders","reason":"rejected"}]}`
	// The first release wrote no "requeue", and its checksums covered less.
	old := `{"warrener_export":1,"checksum":"` + strings.Repeat("0", 64) + `","exchange":"","routing_key":"k","properties":{},` + death + `,"body":"é","body_encoding":"text"}`
	current := strings.TrimSuffix(old, "}") + `,"origin":{"queue":"orders","reason":"rejected","deaths":1,"convention":"x-death"},"requeue":"ok"}`
	indented, _ := json.MarshalIndent([]json.RawMessage{[]byte(current), []byte(current)}, "", "  ")
	dumped := `{"routing_key":"k","exchange":"","properties":{` + death + `},"payload":"é","payload_encoding":"string"}`
	utf16 := []byte{0xff, 0xfe}
	for _, char := range current + "\r\n" + current {
		utf16 = append(utf16, byte(char), 0)
	}
	checksum := decoded[protocol.ListResult](offline(t).piping(old).run(exitOK, "list", "--file", "-", "--json")).Messages[0].Checksum
	for name, content := range map[string]string{
		"an old export": old + "\n" + old + "\n", "no last line end": current + "\n" + current, "joined": current + current, "indented": string(indented),
		"Windows": "\uFEFF" + current + "\r\n\r\n\uFEFF" + current + "\r\n", "UTF-16": string(utf16), "a dump": "[" + dumped + "," + dumped + "]",
	} {
		listed := decoded[protocol.ListResult](offline(t).piping(content).
			run(exitOK, "list", "--file", "-", "--checksum", checksum, "--checksum", checksum, "--where", `origin.queue == "orders" && text == "é"`, "--json"))
		if listed.Total != 2 || len(listed.Messages) != 2 || listed.Messages[1].Checksum != checksum || checksum[:16] == strings.Repeat("0", 16) {
			t.Errorf("%s gave %+v", name, listed)
		}
	}
	many := strings.Repeat(current+"\n", 2000)
	for content, complaint := range map[string]string{
		many + current[:len(current)-9] + "\n" + current:                 "line 2001",
		many + "\n" + strings.Replace(current, "é", "\xe9", 1):           "line 2002: the text is not UTF-8",
		strings.Replace(current, `"body"`, `"truncated":true,"body"`, 1): "line 1: it has only the start of its body",
		"id,body\n": "not a JSON object",
	} {
		offline(t).piping(content).run(exitUsage, "summary", "--file", "-").says(complaint)
	}
	offline(t).run(exitOK, "summary", "--file", "-").says("standard input: 0 messages")
	offline(t).run(exitUsage, "list", "orders.dlq", "--file", "-").says("not both")
	offline(t).run(exitUsage, "list").says("--file")
	offline(t).run(exitFailed, "list", "--file", "absent.jsonl").says("cannot read absent.jsonl: no such file")
	for _, flag := range []string{"--vhost=a", "--rotate", "--force", "--protocol=amqp-1.0", "--broker=a", "--agent"} {
		offline(t).run(exitUsage, "summary", "--file", "-", flag).says(strings.Split(flag, "=")[0] + " does not go with --file")
	}
}
