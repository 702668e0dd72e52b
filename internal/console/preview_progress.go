package console

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// previewProgress is what a page shows while the browser waits for a preview.
type previewProgress struct {
	Text    string `json:"text"`
	Percent int    `json:"percent"`
}

func progressOf(queue location, counts protocol.Counts, selection protocol.Selection) *previewProgress {
	name := visible(queue.Queue)
	if counts.Total == 0 {
		return &previewProgress{Text: fmt.Sprintf("Previewing: waiting to read %s.", name)}
	}
	return &previewProgress{
		Text:    fmt.Sprintf("Previewing: read %s of %s in %s.", display.Number(counts.Scanned), display.Messages(counts.Total), name),
		Percent: percent(display.Progress(counts, display.Wanted(selection, 0))),
	}
}

// showPreviewProgress answers null while no dry run is under way.
func (c *console) showPreviewProgress(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c.previewing.Load()) // it fails only if the browser has left
}
