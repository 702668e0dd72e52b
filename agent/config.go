package agent

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"

	"github.com/warrener/warrener/agent/access"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/ops/ship"
	"github.com/warrener/warrener/ops/trash"
	"github.com/warrener/warrener/protocol"
)

const envPrefix = "WARRENER"

// These aliases let Config embed four types of one name.
type (
	// BrokerSettings say how to reach RabbitMQ.
	BrokerSettings = broker.Settings
	// ManagementSettings say how to reach its management API.
	ManagementSettings = mgmt.Settings
	// AccessSettings give roles to callers.
	AccessSettings = access.Settings
	// ShipSettings configure the Redis transport.
	ShipSettings = ship.Settings
)

// Config is every setting. No field has an envconfig name tag, with which the
// library would also read the name without its prefix.
type Config struct {
	BrokerSettings
	ManagementSettings
	AccessSettings

	ConfigFile   string            `split_words:"true" desc:"The YAML file that configuration.md describes. The agent reloads it when it changes."`
	HTTPAddr     string            `split_words:"true" default:"127.0.0.1:8781" desc:"Where /metrics, /-/healthy and /-/ready are served."`
	HTTPCertFile string            `split_words:"true" desc:"PEM certificate with which to serve those over HTTPS."`
	HTTPKeyFile  string            `split_words:"true" desc:"PEM key of that certificate."`
	HoldMessages int               `split_words:"true" default:"50000" desc:"Most messages that one operation leaves unacknowledged. All together hold at most twice that."`
	HoldBytes    int64             `split_words:"true" default:"134217728" desc:"The same limit in bytes."`
	TrashTTL     protocol.Duration `split_words:"true" default:"24h" desc:"How long a delete or an edit can be undone, from 1s to 45d."`
	Journal      string            `default:"auto" desc:"Where jobs and plans are kept: stream, memory, or auto for a stream wherever the broker has them."`
	LogLevel     string            `split_words:"true" default:"info" desc:"debug, info, warn or error. Audit lines are info."`
	LogFormat    string            `split_words:"true" default:"json" desc:"json or text."`

	ShipSettings
}

// LoadConfig reads the environment. New checks the rest.
func LoadConfig() (Config, error) {
	tidyEnvironment()
	var config Config
	err := envconfig.Process(envPrefix, &config)
	// The library's own message quotes the value, which may be a misplaced secret.
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		if strings.HasSuffix(bad.TypeName, ".Duration") {
			return Config{}, fmt.Errorf("%s must be a duration such as 30s or 5m", bad.KeyName)
		}
		return Config{}, fmt.Errorf("%s must be a whole number", bad.KeyName)
	}
	if ttl := time.Duration(config.TrashTTL); err == nil && (ttl < trash.MinTTL || ttl > trash.MaxTTL) {
		return Config{}, errors.New("WARRENER_TRASH_TTL must be from 1s to 45d; a command does without the trash by permanent")
	}
	return config, err
}

// tidyEnvironment undoes what env files leave: spaces or a CR around a value, and blanks for unset.
func tidyEnvironment() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		switch tidy := strings.TrimSpace(value); {
		case !strings.HasPrefix(name, envPrefix+"_"):
		case tidy == "":
			_ = os.Unsetenv(name)
		case tidy != value:
			_ = os.Setenv(name, tidy)
		}
	}
}

// Logger returns the logger that the settings ask for.
func (c Config) Logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(c.LogLevel)) != nil {
		return nil, errors.New("WARRENER_LOG_LEVEL must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(c.LogFormat) {
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	}
	return nil, errors.New("WARRENER_LOG_FORMAT must be json or text")
}

func (c Config) checkBudget() error {
	switch {
	case c.HoldMessages < 1:
		return errors.New("WARRENER_HOLD_MESSAGES must be at least 1")
	case c.HoldBytes < 1:
		return errors.New("WARRENER_HOLD_BYTES must be at least 1")
	}
	return nil
}
