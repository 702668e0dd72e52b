package console

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// prepareEdit puts the text of a change's one message into its form.
func (c *console) prepareEdit(ctx context.Context, chosen *change, last *saved) error {
	m, err := last.Message(ctx, chosen.Checksums[0])
	if err != nil {
		return err
	}
	text, editable := editableText(m)
	// A requeue may unwrap the message, and the edit then applies to what is inside. Only a dry run gives that text.
	if p, err := chosen.parameters(); err == nil && editable {
		p.DryRun, p.Body, p.BodyEncoding = true, new(""), protocol.BodyBase64
		counts, _, _ := c.sendUnlessBusy(ctx, *chosen, p) // whatever refuses this will refuse the preview, which says so
		if len(counts.Edits) > 0 && counts.Edits[0].Before != nil && !counts.Edits[0].Truncated {
			text = *counts.Edits[0].Before
		}
		chosen.Counts.Rotated, chosen.Counts.Saved, chosen.Counts.SavedTo = counts.Rotated, counts.Saved, counts.SavedTo
	}
	if !editable || !survivesAForm(text) || len(chosen.Checksums) != 1 {
		return protocol.Errorf(protocol.CodeBadRequest, "the console edits one body at a time, of plain text up to %s", display.Size(protocol.MaxEditSample)).
			WithHint("the options of a requeue or a move take a patch, and `warrener requeue --body-file` takes any body")
	}
	chosen.Editable = new(display.ForEditor(text))
	chosen.Form["body"] = chosen.Editable.Text
	return nil
}

func editableText(m protocol.Message) (text string, editable bool) {
	text = string(m.Body)
	if m.Decoded != nil {
		text = m.Decoded.Text
	}
	return text, m.DecodeError == "" && len(text) <= protocol.MaxEditSample && utf8.ValidString(text)
}

// Editable reports whether the body is worth offering to edit.
func (p messagePage) Editable() bool {
	_, editable := editableText(p.Message)
	return editable
}

// survivesAForm is false for text that a browser would change in a way that cannot be undone: it has a NUL, or mixed line ends.
func survivesAForm(text string) bool {
	returns := strings.Count(text, "\r")
	return !strings.Contains(text, "\x00") &&
		(returns == 0 || returns == strings.Count(text, "\r\n") && returns == strings.Count(text, "\n"))
}

// editedBody is nil unless the person has changed the body.
func (c change) editedBody() *string {
	if c.Editable == nil {
		return nil
	}
	typed := c.Form["body"]
	if !strings.Contains(c.Editable.Text, "\r") {
		typed = strings.ReplaceAll(typed, "\r\n", "\n") // a browser sends every line end as CRLF
	}
	body := c.Editable.Restore(typed)
	if body == c.Editable.Original {
		return nil
	}
	return &body
}
