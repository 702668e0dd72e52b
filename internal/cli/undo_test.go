package cli

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/warrener/warrener/internal/agenttest"
	"github.com/warrener/warrener/internal/testenv"
	"github.com/warrener/warrener/protocol"
)

var undoCommand = regexp.MustCompile(`To undo this: warrener (undo .*)`)

func (o outcome) undoCommand() string {
	o.t.Helper()
	found := undoCommand.FindStringSubmatch(o.stderr)
	if found == nil {
		o.t.Fatalf("no undo is offered:\n%s%s", o.stdout, o.stderr)
	}
	return found[1]
}

func TestWithoutAnAgentAnotherMachineUndoesADeleteAndAMove(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	here, there := withoutAgent(t, env), withoutAgent(t, env)
	queue, parked := env.Queue("a", "b", "c"), env.Queue("older")

	undo := here.types(0, "delete "+queue+" --all --yes").says("are in the trash").undoCommand()
	there.types(0, "trash --vhost "+env.Vhost).says(queue, "deleted")
	there.types(0, undo).says("Restored 3 messages.")
	there.types(0, undo).says("Restored 0 messages.")

	undo = here.types(0, "move "+queue+" --all --yes --to-queue "+parked).undoCommand()
	there.types(exitNotFound, undo).says("--from-queue")
	there.types(0, undo+" --dry-run --from-queue "+parked+" --to-queue "+queue).says("Would restore 3 messages.")
	here.types(0, undo).says("Restored 3 messages.")
	env.WantBodies(queue, "a", "b", "c")
	env.WantBodies(parked, "older")
}

func TestTheTrashTakesTheRightsOfItsSource(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	first := agenttest.Start(t, env)
	admin, queue, other := withoutAgent(t, env), env.Queue("a", "b"), env.Queue()
	owner := admin.as(env.NewUser("", "^$", `^(warrener\.control|`+queue+`)$`, "^"+queue+"$"))
	outsider := admin.as(env.NewUser("", "^$", ".*", `^(warrener\.|`+other+`)`))

	deleted := decoded[protocol.Counts](owner.run(0, "delete", queue, "--all", "--yes", "--json"))
	first.Stop()
	agenttest.Start(t, env)
	for _, args := range [][]string{
		{"undo", deleted.Job}, {"trash", "show", deleted.Job}, {"trash", "empty", deleted.Job, "--yes"}, {"list", deleted.Trash},
		{"move", deleted.Trash, "--all", "--yes", "--to-queue", other}, {"delete", deleted.Trash, "--all", "--yes", "--permanent"},
	} {
		outsider.run(exitDenied, args...)
	}
	if listed := decoded[protocol.TrashResult](outsider.run(0, "trash", "--json")); len(listed.Trash) > 0 {
		t.Errorf("an outsider sees %+v", listed)
	}
	for _, listed := range decoded[protocol.QueuesResult](admin.run(0, "queues", "--json", "--vhost", env.Vhost)).Queues {
		if listed.ReceivesDeadLetters || listed.DeadLetterExchange != nil {
			t.Errorf("the listing has %+v", listed)
		}
	}
	owner.run(0, "trash").says(deleted.Job)
	owner.run(0, "trash", "show", deleted.Job).says("2 of 2 messages")
	undone := decoded[protocol.Counts](owner.run(0, "undo", deleted.Job, "--json"))
	outsider.run(exitNotFound, "jobs", "get", undone.Job)
	owner.run(exitConflict, "undo", undone.Job)
	env.WantBodies(queue, "a", "b")
}

func TestEachDeleteSaysWhetherItCanBeUndone(t *testing.T) {
	u := newUser(t)
	queue := u.Queue("a", "b", "c")
	u.run(0, "delete", queue, "--all", "--dry-run").says("go to the trash")
	u.run(0, "delete", queue, "--all", "--dry-run", "--permanent").says("This is permanent")
	u.run(0, "export", queue, filepath.Join(t.TempDir(), "a.jsonl"), "--limit", "1", "--remove", "--yes").says("are in the trash").undoCommand()
	gone := decoded[protocol.Counts](u.run(0, "delete", queue, "--limit", "1", "--permanent", "--yes", "--json"))
	u.run(exitConflict, "undo", gone.Job).says("was permanent")
	emptied := decoded[protocol.Counts](u.run(0, "delete", queue, "--all", "--yes", "--json"))
	u.run(0, "trash", "empty", emptied.Job, "--yes").says("Deleted 1 message.", "This was permanent")
	u.run(0, "undo", emptied.Job).says("Restored 0 messages.")
	u.WantBodies(queue)
}
