package protocol

import (
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
)

// Edit changes messages on their way.
type Edit struct {
	SetHeaders    Headers  `json:"set_headers,omitempty" help:"Headers to add or replace."`
	RemoveHeaders []string `json:"remove_headers,omitempty" help:"Headers to remove."`
	Patch         Patch    `json:"patch,omitempty" nonzero:"" help:"A JSON merge patch for every selected body. A null removes a member."`
	Body          *string  `json:"body,omitempty" help:"A new body, when exactly one checksum is selected. Text is encoded as the message is labelled."`
	BodyEncoding  string   `json:"body_encoding,omitempty" help:"How body is given: text (the default), or base64 for the exact bytes to store."`
	Permanent     bool     `json:"permanent,omitempty" help:"With an edit: do not keep the originals in the trash."`
}

// Patch is the text of a JSON object. A command may give that text, or the object itself.
type Patch string

func asPatch(value any) (Patch, bool) {
	if text, isText := asText(value); isText {
		return Patch(strings.TrimPrefix(text, string(byteOrderMark))), true
	}
	// Some msgpack libraries send every string as bytes.
	asString := jsonv2.MarshalFunc(func(raw []byte) ([]byte, error) { return jsonv2.Marshal(string(raw)) })
	marshalers, _ := jsonv2.GetOption(jsonWriting, jsonv2.WithMarshalers)
	text, err := jsonv2.Marshal(value, jsonWriting, jsonv2.WithMarshalers(jsonv2.JoinMarshalers(marshalers, asString)))
	return Patch(text), err == nil
}

func (p Patch) validate() error {
	const example = `for example {"customer": {"country": "CH"}, "obsolete": null}`
	var value any
	if err := JSON.Unmarshal([]byte(p), &value); err != nil || !utf8.ValidString(string(p)) {
		return Errorf(CodeBadRequest, "`patch` is not valid JSON, or gives a name twice").WithHint(example)
	}
	if members, _ := value.(map[string]any); len(members) == 0 {
		return Errorf(CodeBadRequest, "`patch` must be an object with at least one member").WithHint(example)
	}
	return nil
}

func (e Edit) edit() Edit { return e }

// EditOf returns a request's edit, which is empty if its method takes none.
func EditOf(request any) Edit {
	if editing, ok := request.(interface{ edit() Edit }); ok {
		return editing.edit()
	}
	return Edit{}
}

func (e *Edit) editToChange() *Edit { return e }

// WithBody returns a copy of a request with another new body. A request that takes no edit comes back as it is.
func WithBody(request any, body, bodyEncoding string) any {
	return withChange(request, func(editing interface{ editToChange() *Edit }) {
		editing.editToChange().Body, editing.editToChange().BodyEncoding = &body, bodyEncoding
	})
}

// Parts names what the edit changes, and nothing of how: "headers", "body", both or neither.
func (e Edit) Parts() (parts []string) {
	if len(e.SetHeaders)+len(e.RemoveHeaders) > 0 {
		parts = append(parts, "headers")
	}
	if e.Body != nil || e.Patch != "" {
		parts = append(parts, "body")
	}
	return parts
}

// NewBody returns the bytes of Body, or nil if it is not set.
func (e Edit) NewBody() ([]byte, error) {
	if e.Body == nil {
		return nil, nil
	}
	return decodeBody(*e.Body, e.BodyEncoding)
}

// ExactBody reports whether Body is the very bytes to store, and not text to be encoded.
func (e Edit) ExactBody() bool {
	encoding := strings.ToLower(strings.TrimSpace(e.BodyEncoding))
	return e.Body != nil && (encoding == BodyBase64 || encoding == BodyBinary || !utf8.ValidString(*e.Body))
}

func (e Edit) validate(selection Selection) error {
	switch {
	case e.Body != nil && e.Patch != "":
		return Errorf(CodeBadRequest, "`body` and `patch` exclude each other")
	case e.Body != nil && selection.First == "" && len(selection.Checksums) != 1:
		return Errorf(CodeBadRequest, "a new body needs exactly one selected checksum").
			WithHint("give `first`, or `checksums` with one entry; `patch` edits many messages")
	case e.Permanent && e.Parts() == nil:
		return Errorf(CodeBadRequest, "`permanent` goes with an edit, whose originals would otherwise be kept in the trash")
	case e.Patch != "":
		if err := e.Patch.validate(); err != nil {
			return err
		}
	}
	for name := range e.SetHeaders {
		if name == "CC" || name == "BCC" || name == "x-death" || strings.HasPrefix(name, "x-warrener-") {
			return Errorf(CodeBadRequest, "`set_headers` cannot set %q: it steers the broker or the agent", name)
		}
	}
	if _, err := e.SetHeaders.Table(); err != nil {
		return err
	}
	_, err := e.NewBody()
	return err
}

// MaxEditSample is the most bytes in either text of an EditSample.
const MaxEditSample = 1 << 20

// EditSample is what an edit would do to one message's body.
type EditSample struct {
	Checksum  string  `json:"checksum"`
	Before    *string `json:"before" help:"The decoded text; null if the body has none."`
	After     *string `json:"after"`
	Truncated bool    `json:"truncated,omitempty" help:"Both texts are excerpts that start shortly before the first change."`
}
