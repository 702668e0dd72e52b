// Package edit changes the headers and the body of a message on its way to another queue.
package edit

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/protocol"
)

// An Editor applies one command's edit to each of its messages. It serves one goroutine.
type Editor struct {
	edit       protocol.Edit
	bodies     *body.Decoder
	setHeaders amqp.Table
	patch      patch  // nil without one
	newBody    []byte // counts only if edit.Body is set

	before  *body.Body // of the latest message
	samples []protocol.EditSample
	hint    string
}

// New takes an edit that has passed validation.
func New(edit protocol.Edit, bodies *body.Decoder) (e *Editor, err error) {
	e = &Editor{edit: edit, bodies: bodies, patch: parsePatch(string(edit.Patch))}
	e.setHeaders, err = edit.SetHeaders.Table()
	if err != nil {
		return nil, err
	}
	e.newBody, err = edit.NewBody()
	return e, err
}

// Headers are those that every message is given.
func (e *Editor) Headers() amqp.Table { return e.setHeaders }

// Touches reports whether the edit sets or removes that header.
func (e *Editor) Touches(header string) bool {
	_, set := e.setHeaders[header]
	return header != "" && (set || slices.Contains(e.edit.RemoveHeaders, header))
}

// Hint says why the first message that was skipped could not be edited. It quotes no message.
func (e *Editor) Hint() string { return e.hint }

// Apply edits out. With a reason to skip it or an error, out must not be sent.
func (e *Editor) Apply(out *message.Copy) (skip string, err error) {
	if e.ChangesBody() {
		e.before = e.bodies.Outgoing((*amqp.Publishing)(out))
	}
	for _, name := range e.edit.RemoveHeaders {
		delete(out.Headers, name)
	}
	maps.Copy(out.Headers, e.setHeaders)
	if e.ChangesBody() || len(e.setHeaders)+len(e.edit.RemoveHeaders) > 0 {
		out.HideUserID() // its user did not publish what it now says
	}
	if !e.ChangesBody() {
		return "", nil
	}
	// The headers come first, since one of them can say how the body is compressed.
	out.Body, err = e.rewrite(e.bodies.Outgoing((*amqp.Publishing)(out)), out.Body)
	switch {
	case err == nil:
		return "", nil
	case errors.Is(err, body.ErrMalformed):
		return "", protocol.Errorf(protocol.CodeBadRequest, "%v", err).
			WithHint("mend it; to store bytes exactly as they are, set `body_encoding`")
	case errors.Is(err, body.ErrUnwritable):
		skip = protocol.SkippedUnencodable
	default:
		skip = protocol.SkippedUnpatchable
	}
	e.hint = cmp.Or(e.hint, "on at least one message, "+err.Error())
	return skip, nil
}

// ChangesBody reports whether the edit replaces or patches the body.
func (e *Editor) ChangesBody() bool { return e.edit.Body != nil || e.patch != nil }

var errNoObject = errors.New("the body is not an object in JSON, XML, msgpack or protobuf, so it cannot be patched")

// rewrite returns the bytes to store in place of stored, which target has opened.
func (e *Editor) rewrite(target *body.Body, stored []byte) ([]byte, error) {
	if e.patch == nil && e.edit.ExactBody() {
		return e.newBody, nil
	}
	if e.patch == nil {
		return target.Encode(string(e.newBody))
	}
	text, err := e.before.Text()
	if err != nil {
		return nil, err
	}
	patched, err := e.patched(text)
	switch {
	case err != nil:
		return nil, err
	case patched == text && target == e.before:
		return stored, nil
	}
	return target.EncodeWellFormed(patched)
}

// patched is the latest message's text with the patch applied.
func (e *Editor) patched(text string) (string, error) {
	if e.before.Format() == body.XML {
		return e.patch.applyXML(text)
	}
	switch _, err := e.before.Value(); {
	case errors.Is(err, body.ErrUnreadable):
		return "", err
	case err != nil || !isObject(text):
		// By its standard, a patch replaces whatever is not an object. That would wipe out a Celery task's arguments.
		return "", errNoObject
	}
	return e.patch.apply(text), nil
}
