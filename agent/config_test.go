package agent_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/warrener/warrener/agent"
)

func TestBadSettingIsNamedAndItsValueIsNot(t *testing.T) {
	for _, name := range []string{
		"AMQP_URL", "MANAGEMENT_URL", "REDIS_URL", "NAME", "HTTP_ADDR", "HOLD_MESSAGES", "HOLD_BYTES", "MAIL_AFTER", "LOG_LEVEL", "LOG_FORMAT",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("WARRENER_"+name, "tcp://user:hunter2%@host")

			err := agent.Serve(ended(t), io.Discard)

			if err == nil || !strings.Contains(err.Error(), "WARRENER_"+name) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestSettingsAreReadAsEnvFilesLeaveThem(t *testing.T) {
	t.Setenv("WARRENER_HOLD_MESSAGES", " 500\r")
	t.Setenv("WARRENER_HOLD_BYTES", "")
	t.Setenv("WARRENER_HTTP_ADDR", " ")
	t.Setenv("NAME", "another program's")

	config, err := agent.LoadConfig()

	if err != nil || config.HoldMessages != 500 || config.HoldBytes != 128<<20 || config.HTTPAddr != "127.0.0.1:8781" || config.Name != "warrener" {
		t.Errorf("got %+v, %v", config, err)
	}
}

// ended keeps an agent that wrongly accepts its settings from connecting anywhere.
func ended(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}
