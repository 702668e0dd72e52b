package protocol

import "cmp"

// DeleteRequest is what messages.delete takes.
type DeleteRequest struct {
	Scope
	Selection
	Run
	Permanent bool `json:"permanent,omitempty" help:"Delete for good, with no trash and no undo: to free a disk, or to erase personal data."`
}

func (r DeleteRequest) validate() error {
	return ScanRequest{Scope: r.Scope, Selection: r.Selection, Run: r.Run}.validate()
}

// UndoRequest is what jobs.undo takes. Without a vhost the job is looked for in all.
type UndoRequest struct {
	Scope
	Run
	FromQueue string `json:"from_queue,omitempty" nonzero:"" help:"For a move: the queue to take its messages back from, if it reached several or its record is not at hand."`
	ToQueue   string `json:"to_queue,omitempty" nonzero:"" help:"With from_queue, for a move whose record is not at hand: the queue that it took them from."`
}

func (r UndoRequest) validate() error {
	return cmp.Or(r.Scope.validate(), r.Run.validate(), CheckName("from_queue", r.FromQueue), CheckName("to_queue", r.ToQueue))
}

// EmptyRequest is what trash.empty takes.
type EmptyRequest struct {
	Scope
	Run
}

func (r EmptyRequest) validate() error { return cmp.Or(r.Scope.validate(), r.Run.validate()) }

// TrashRequest is what trash.list takes. Without a vhost it lists the trash of all.
type TrashRequest struct {
	Scope
	Queue string `json:"queue,omitempty" nonzero:"" help:"Only what was taken from this queue."`
}

// TrashResult is what trash.list gives.
type TrashResult struct {
	Trash []Trash `json:"trash"`
}

// Trash is what one job has removed from a queue, and can still put back.
type Trash struct {
	Job        string `json:"job" help:"The id to give to jobs.undo."`
	Vhost      string `json:"vhost"`
	Queue      string `json:"queue" help:"Where the messages were taken from."`
	Method     string `json:"method" help:"messages.delete, or the method that edited the messages."`
	Caller     string `json:"caller"`
	Messages   int    `json:"messages"`
	Started    Time   `json:"started"`
	UndoUntil  Time   `json:"undo_until"`
	TrashQueue string `json:"trash_queue" help:"The queue that holds the messages meanwhile."`
}
