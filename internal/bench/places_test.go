//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/warrener/warrener/protocol"
)

// moveToBroker names the same node as the other broker, so that the two cores have no second one to run.
var moveToBroker = named("Move to a named broker", func(r *rig) {
	r.fill()
	far := r.broker.Env(r.t)
	far.QueueType = r.queueType
	far.Declare(target, nil)
	file := filepath.Join(r.t.TempDir(), "config.yaml")
	r.must(os.WriteFile(file, fmt.Appendf(nil, "brokers: {far: {amqp_url: %q, management_url: %q}}", far.AMQPURL, far.ManagementURL), 0o600))
	r.startAgent("WARRENER_CONFIG_FILE=" + file)
	r.timeAll(func() {
		call(r, protocol.MessagesMove, source, protocol.MoveRequest{Selection: everything, ToQueue: target, ToBroker: "far"})
	})
	r.want(0, 0)
	far.WaitDepth(target, r.messages)
})

func (r *rig) deleteAll() (job string) {
	return call(r, protocol.MessagesDelete, source, protocol.DeleteRequest{Selection: everything}).Job
}

var deleteToTrash = named("Delete to the trash", func(r *rig) {
	r.fill()
	r.startAgent()
	var job string
	r.timeAll(func() { job = r.deleteAll() })
	r.want(0, 0)
	r.must(equal("messages in the trash", call(r, protocol.TrashEmpty, job, protocol.EmptyRequest{}).Removed, r.messages))
})

var undoDelete = named("Undo a delete", func(r *rig) {
	r.fill()
	r.startAgent()
	job := r.deleteAll()
	r.timeAll(func() { call(r, protocol.JobsUndo, job, protocol.UndoRequest{}) })
	r.want(r.messages, 0)
	r.intact = false // They now carry the marks of a job.
})
