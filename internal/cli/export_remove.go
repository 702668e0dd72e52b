package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/warrener/warrener/internal/archive"
	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/protocol"
)

// checksumsPerDelete keeps a command, and its entry in the journal, well under the size limit.
var checksumsPerDelete = 20_000

// remove deletes the exported messages. It takes their checksums from the file
// on disk, read as import would, so what cannot come back stays in the queue.
func (f *exportFlags) remove(s *session, c call, counts *protocol.Counts) error {
	if !f.Yes {
		fate := "(they go to the trash)"
		if f.Permanent {
			fate = "(for good)"
		}
		if err := s.confirmChange(c, fmt.Sprintf("Delete the %s in the file from %s", display.Messages(counts.Matched), c.target), fate); err != nil {
			return err
		}
	}
	unfit, err := f.deleteRestorable(s, c, counts)
	if !s.JSON {
		s.say("Removed %s from %s.", display.Messages(counts.Removed), c.place())
		if reversal := display.Reversal(*counts); reversal != "" {
			s.say("%s", reversal)
		}
	}
	switch {
	case err != nil:
		cause, hint := protocol.AsError(err), f.File+" is whole; the messages that were not removed are in both it and the queue"
		if cause.OffersPermanent {
			hint += "\n--permanent does without the trash"
		}
		return cause.WithHint("%s", hint)
	case len(unfit) > 0:
		counts.Skipped[protocol.SkippedUnpublishable] = len(unfit)
		return protocol.Errorf(codePartial, "%s left in the queue, since import could not restore them; %s", display.Messages(len(unfit)), unfit[0])
	case counts.Removed < counts.Matched:
		return protocol.Errorf(codePartial, "%s in the file could not be found again", display.Messages(counts.Matched-counts.Removed)).
			WithHint("they left the queue after they were exported")
	}
	return nil
}

// deleteRestorable returns what is wrong with each line that it passed over.
func (f *exportFlags) deleteRestorable(s *session, c call, counts *protocol.Counts) (unfit []string, err error) {
	file, err := os.Open(f.File)
	if err != nil {
		return nil, ioError(err)
	}
	defer file.Close()
	exported := c.request.(protocol.ScanRequest)
	request := protocol.DeleteRequest{Scope: exported.Scope, Run: exported.Run, Permanent: f.Permanent}
	flush := func() error {
		if len(request.Checksums) == 0 {
			return nil
		}
		deleted, err := s.count(protocol.MessagesDelete.Spec, c.target, request)
		s.showNotices(deleted)
		s.offerUndo(call{spec: protocol.MessagesDelete.Spec}, deleted)
		counts.UndoUntil, counts.Permanent = cmp.Or(counts.UndoUntil, deleted.UndoUntil), f.Permanent
		counts.Removed += deleted.Removed
		counts.InDoubt += deleted.InDoubt
		counts.Kept -= deleted.Removed + deleted.InDoubt
		request.Checksums = nil
		if errors.Is(err, protocol.CodeMessageNotFound) {
			return nil
		}
		return err
	}
	connected, err := s.connect()
	if err != nil {
		return nil, err
	}
	for saved := range archive.Messages(archive.Pieces(file)) {
		err := checkSaved(s.ctx, connected, saved)
		if err != nil && (saved.Fatal || !isLineFault(err)) {
			return unfit, err
		}
		if err != nil {
			unfit = append(unfit, fmt.Sprintf("%s: %v", saved.Place, err))
			continue
		}
		request.Checksums = append(request.Checksums, saved.Message.ExactChecksum())
		if len(request.Checksums) == checksumsPerDelete {
			if err := flush(); err != nil {
				return unfit, err
			}
		}
	}
	return unfit, flush()
}
