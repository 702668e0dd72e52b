package protocol

import (
	"bytes"
	"errors"
	"testing"
)

func TestAPatchKeepsItsNumbersInEitherEncoding(t *testing.T) {
	t.Parallel()
	const want = `{"id":18446744073709551615,"name":"<a>"}`
	packed, err := Msgpack.Marshal(map[string]any{"all": true, "patch": map[string]any{"id": uint64(1<<64 - 1), "name": []byte("<a>")}})
	if err != nil {
		t.Fatal(err)
	}
	for codec, command := range map[Codec][]byte{JSON: []byte(`{"all": true, "patch": ` + want + `}`), Msgpack: packed} {
		var request RequeueRequest
		if err := codec.Decode(command, &request); request.Patch != want {
			t.Errorf("%s gives %s, %v", codec, request.Patch, err)
		}
	}
}

func TestABlankSearchOrAPatchThatIsNoObjectIsRefused(t *testing.T) {
	t.Parallel()
	for _, parameter := range []string{
		`"search": ""`, `"search": " \r\n"`, `"search": "\ufeff"`, `"patch": {}`, `"patch": ""`, `"patch": [{"op": "remove"}]`, `"patch": 1`,
		`"patch": "{"`, `"patch": "null"`, `"patch": "{\"a\": 1, \"a\": 2}"`, `"patch": {"a": 1}, "body": "x"`,
	} {
		if err := JSON.Decode([]byte(`{"all": true, `+parameter+`}`), new(RequeueRequest)); !errors.Is(err, CodeBadRequest) {
			t.Errorf("%s gives %v", parameter, err)
		}
	}
}

func TestAnEventQuotesNeitherAFilterNorABody(t *testing.T) {
	t.Parallel()
	job := Job{Selection: Selection{Where: "secret", Search: "secret"}, Result: &Counts{Hint: "secret", Edits: []EditSample{{Before: new("secret")}}}}
	event, err := JSON.Marshal(job.WithoutQuotes())
	if err != nil || bytes.Contains(event, []byte("secret")) || job.Result.Hint != "secret" {
		t.Errorf("the event is %s, and the job's own hint %q: %v", event, job.Result.Hint, err)
	}
}
