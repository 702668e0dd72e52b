//go:build bench

package bench

import (
	"github.com/warrener/warrener/protocol"
)

// moveWithPlan times the real run alone. Its dry run is a look, as a summary is.
var moveWithPlan = unusualMove("Move with a plan", func(r *rig, request *protocol.MoveRequest) {
	dryRun := *request
	dryRun.DryRun = true
	request.Plan = call(r, protocol.MessagesMove, source, dryRun).Plan
})

var moveWithPatch = unusualMove("Move with a patch", func(_ *rig, request *protocol.MoveRequest) {
	request.Patch = `{"mended":true}`
})

var search = walk("Search", 1, 0, func(r *rig) {
	found := call(r, protocol.MessagesList, source, protocol.ListRequest{Selection: protocol.Selection{Search: "in no message"}})
	r.must(equal("messages searched", found.Scanned, r.messages))
})
