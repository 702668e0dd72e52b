package cli

import (
	"cmp"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/internal/display"
	"github.com/warrener/warrener/internal/doctor"
	"github.com/warrener/warrener/protocol"
)

type uninstallFlags struct {
	DryRun  bool     `help:"Show what would be removed, and change nothing."`
	Yes     bool     `short:"y" help:"Do not ask."`
	Discard []string `sep:"none" placeholder:"QUEUE" help:"Remove this queue of Warrener's although it holds your messages."`
	Vhost   given    `sep:"none" placeholder:"VHOST" help:"The vhost of the queues to discard, if it is not the URL's."`
}

// uninstalled is the JSON output of uninstall.
type uninstalled struct {
	DryRun      bool            `json:"dry_run,omitempty"`
	Removed     []doctor.Object `json:"removed"`
	Kept        []doctor.Object `json:"kept"`
	OtherVhosts []string        `json:"other_vhosts"`
	Error       *protocol.Error `json:"error,omitempty"`
}

func uninstallVerb() *verb {
	flags := &uninstallFlags{}
	return &verb{
		words: "uninstall", group: groupSystem, flags: kong.Plugins{flags},
		summary: "Remove the queues and exchanges that Warrener declared.",
		run:     func(s *session) error { return s.uninstall(flags) },
	}
}

func (s *session) uninstall(flags *uninstallFlags) error {
	discardVhost, err := flags.Vhost.one("vhost", "name")
	if err != nil {
		return err
	}
	// On other verbs --vhost narrows the work. Whoever expects that here would remove the agent of the URL's vhost.
	if discardVhost != "" && flags.Discard == nil {
		return usageError("here --vhost only says where the queues of --discard are, and does not narrow what is removed").
			WithHint("to uninstall the agent of another vhost, put that vhost in WARRENER_AMQP_URL")
	}
	site, err := s.openSite()
	if err != nil {
		return err
	}
	defer site.Close()
	inventory, err := site.Inventory(s.ctx, cmp.Or(discardVhost, site.Vhost()), flags.Discard)
	if err != nil {
		return err
	}
	asks := !flags.Yes && !flags.DryRun && len(inventory.Remove) > 0
	if !s.JSON {
		showInventory(s.say, inventory)
	} else if asks {
		showInventory(s.note, inventory)
	}
	if asks {
		if err := s.requireTerminal("uninstall"); err != nil {
			return err
		}
		if err := s.confirm("Remove these from " + site.Broker() + "?"); err != nil {
			return err
		}
	}

	result := uninstalled{DryRun: flags.DryRun, Removed: inventory.Remove, Kept: inventory.Keep, OtherVhosts: inventory.OtherVhosts}
	if !flags.DryRun {
		result.Removed, err = site.Remove(s.ctx, inventory.Remove)
	}
	if err != nil {
		result.Error = protocol.AsError(err)
	}
	switch {
	case s.JSON:
		s.printValue(result)
	case len(inventory.Remove) == 0:
		s.say("There is nothing to remove.")
	case !flags.DryRun:
		s.say("Removed %d of %d.", len(result.Removed), len(inventory.Remove))
	}
	return err
}

func showInventory(line func(format string, args ...any), inventory doctor.Inventory) {
	for _, object := range inventory.Remove {
		if object.Messages > 0 {
			line("remove  %v, with %s of yours", object, display.Messages(object.Messages))
		} else {
			line("remove  %v", object)
		}
	}
	for _, object := range inventory.Keep {
		line("keep    %v, which holds %s of yours; move them out, or add --vhost %s --discard %s",
			object, display.Messages(object.Messages), display.ShellWord(object.Vhost), display.ShellWord(object.Name))
	}
	for _, vhost := range inventory.OtherVhosts {
		line("keep    all in vhost %q, which has an agent of its own set up; to remove that too, uninstall with that vhost in the URL", vhost)
	}
}
