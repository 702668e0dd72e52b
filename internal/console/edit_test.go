package console_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

func TestAnEncodedBodyIsReadAndPatchedWithABeforeAndAfter(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, destination := env.Queue(), env.Queue()
	env.Publish("", source, amqp.Publishing{ContentType: "application/json; charset=ISO-8859-1", Body: []byte("{\"city\":\"Z\xfcrich\"}")})
	v := visit(t, env)

	message := v.get(v.queuePath(source)).click(".message a").want(http.StatusOK, `"city": "Zürich"`, "decoded from iso-8859-1")
	preview := message.follow("Move…").submit("to_queue", destination, "patch", `{"city": "<b>Genève"}`)
	if before, after := preview.words(".removed"), preview.words(".added"); before != `- "city": "Zürich"` || after != `+ "city": "<b>Genève"` {
		t.Errorf("the diff is %s and %s", before, after)
	}
	preview.submit().finished("done")

	env.WantBodies(destination, "{\"city\":\"<b>Gen\xe8ve\"}")
}

func TestEditAndRetryChangesOnlyWhatWasEdited(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	v := visit(t, env)
	compact := `{"id":12345678901234567890123,"currency":"EURO","note":"` + strings.Repeat("x", 100) + `"}`
	for _, body := range []string{compact, "\nprice in EURO\n</textarea>\n", "price\r\nin EURO"} {
		work, errors := env.Queue(), env.Queue()
		env.Publish("", errors, failedIn(work, "unknown currency", body))
		editor := v.get(v.queuePath(errors)).click(".message a").follow("Edit and retry…")
		typed := strings.ReplaceAll(strings.Replace(editor.value("body"), "EURO", "EUR", 1), "\n", "\r\n")
		if body == compact {
			if kept := editor.submit("body", `{"broken`).wantFailure(protocol.CodeBadRequest).value("body"); kept != `{"broken` {
				t.Errorf("after a mistake the editor holds %q", kept)
			}
		}

		editor.submit("body", typed).want(http.StatusOK, "The edit of").press("Edit again").submit().submit().finished("done")

		env.WantBodies(work, strings.Replace(body, "EURO", "EUR", 1))
	}
}
