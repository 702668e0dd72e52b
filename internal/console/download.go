package console

import (
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"

	"github.com/warrener/warrener/protocol"
)

// download sends messages of a reading as an export file, or one message's body.
func (c *console) download(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	file := &attachment{to: w, name: query.Get("name")}
	err := c.write(r.Context(), query, file)
	switch {
	case err == nil:
		file.begin() // an empty body is a file too
	case file.begun:
		panic(http.ErrAbortHandler) // the browser must not take a part for the whole
	default:
		c.render(w, r, errorView(err, ""))
	}
}

func (c *console) write(ctx context.Context, query url.Values, file *attachment) error {
	last, selection, err := c.selected(c.questionOf(query), query)
	if err != nil {
		return err
	}
	part := query.Get("part")
	if part == "" {
		file.name += ".ndjson"
		_, err = last.Export(ctx, selection, file)
		return err
	}
	m, err := last.Message(ctx, query.Get("message"))
	if err != nil {
		return err
	}
	file.name += "-" + m.Checksum[:protocol.MinChecksumDigits]
	if part == "text" && m.Decoded != nil {
		file.name += ".txt"
		_, err = io.WriteString(file, m.Decoded.Text)
		return err
	}
	file.name += ".body"
	_, err = file.Write(m.Body)
	return err
}

// attachment becomes a download at its first byte, so that a failure before that can still be a page.
type attachment struct {
	to    http.ResponseWriter
	name  string
	begun bool
}

var unfitForFileName = regexp.MustCompile(`[^\pL\pN._-]+`)

func (a *attachment) begin() {
	if a.begun {
		return
	}
	a.begun = true
	a.to.Header().Set("Content-Type", "application/octet-stream")
	a.to.Header().Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": unfitForFileName.ReplaceAllString(a.name, "_")}))
}

func (a *attachment) Write(data []byte) (int, error) {
	a.begin()
	return a.to.Write(data)
}
