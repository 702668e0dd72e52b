package console_test

import (
	"net/http"
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/internal/testenv"
)

func TestAnEncodedBodyIsReadAndPatchedWithABeforeAndAfter(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	source, destination := env.Queue(), env.Queue()
	env.Publish("", source, amqp.Publishing{ContentType: "application/json; charset=ISO-8859-1", Body: []byte("{\"city\":\"Z\xfcrich\"}")})
	v := visit(t, env)
	v.get(v.queuePath(source)).want(http.StatusOK, `"city": "Zürich"`, "decoded from iso-8859-1")

	change := url.Values{"action": {"move"}, "all": {"true"}, "to": {"queue:" + destination}, "patch": {`{"city": "<b>Genève"}`}}
	queue, err := url.Parse(v.queuePath(source))
	check(t, err)
	preview := v.get("/preview?"+queue.RawQuery+"&"+change.Encode()).want(http.StatusOK, `"city": "Zürich"`, `"city": "<b>Genève"`, "The edit of")
	preview.submit().finished("done").want(http.StatusOK, "Editedbody")
	env.WantBodies(destination, "{\"city\":\"<b>Gen\xe8ve\"}")
}
