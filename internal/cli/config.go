package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/warrener/warrener/internal/config"
)

func configCheckVerb() *verb {
	var flags struct {
		File string `arg:"" optional:"" help:"By default WARRENER_CONFIG_FILE, or else the file in your configuration folder."`
	}
	return &verb{
		words: "config check", group: groupSystem, summary: "Check the configuration file.", flags: kong.Plugins{&flags},
		run: func(s *session) error { return s.checkConfig(cmp.Or(flags.File, config.UserFile())) },
	}
}

func (s *session) checkConfig(path string) error {
	if path == "" {
		return usageError("there is no configuration file to check").
			WithHint("name one, set WARRENER_CONFIG_FILE, or write %s", strings.Join(config.UserFiles(), " or "))
	}
	loaded, err := config.Load(path)
	if err != nil {
		return usageError("%v", err)
	}
	// The file may be meant for another machine, so a secret that is missing here is no error.
	warnings := []string{}
	for _, name := range slices.Sorted(maps.Keys(loaded.Brokers)) {
		if err := loaded.Brokers[name].CheckFiles(); err != nil {
			warnings = append(warnings, "brokers."+name+" cannot be used on this machine: "+err.Error())
		}
	}
	if s.JSON {
		s.printValue(struct {
			File     string   `json:"file"`
			Warnings []string `json:"warnings"`
		}{path, warnings})
		return nil
	}
	for _, warning := range warnings {
		s.label("warning", warning)
	}
	s.say("%s is valid.", path)
	return nil
}
