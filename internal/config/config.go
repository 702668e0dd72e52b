// Package config reads the configuration file, which holds what has too much structure for
// an environment variable. No error from this package quotes a value, since that may be a secret.
//
// To add a key, add a field to Config. Its type may live in any package:
//
//   - The json tag is the key's name, and a key without omitempty or omitzero is required.
//   - The help tag goes into the JSON Schema.
//   - The tag path:"true" makes a file's name, or each of a list, relative to the configuration file.
//   - A protocol.Duration takes days, as in 14d.
//   - A method Check() error, on any type in the file, runs once that value is filled in. Its error
//     is reported with the value's line. It may keep what it compiles in unexported fields.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/origin"
)

// maxFileSize keeps a wrong path, such as a log's, from filling the memory.
const maxFileSize = 1 << 20

// Config is the file's content. The zero value stands for no file. It is shared, so it must not be changed.
type Config struct {
	Brokers   map[string]Broker     `json:"brokers,omitempty" help:"Brokers by name, for --broker."`
	Grants    []Grant               `json:"grants,omitempty" help:"Roles for users, by vhost and queue. They add to WARRENER_GRANTS."`
	Protobuf  body.ProtobufSettings `json:"protobuf,omitzero" help:"The types of protobuf bodies."`
	Origins   []origin.Team         `json:"origins,omitempty" help:"Headers in which your own code records a failure."`
	Watch     []QueueScope          `json:"watch,omitempty" help:"Queues whose dead letters the agent counts for Prometheus, and whose new kinds it announces."`
	Rules     Rules                 `json:"rules,omitempty" help:"What the agent does with dead letters by itself."`
	Protocols []ops.QueueProtocol   `json:"protocols,omitempty" help:"Which queues hold AMQP 1.0 messages."`
}

// Load reads and checks the file at path. The empty path gives the zero Config.
func Load(path string) (*Config, error) {
	content, err := read(path)
	if err != nil {
		return nil, err
	}
	return parse(path, content)
}

// UserFile is the file that the command line reads: the one that WARRENER_CONFIG_FILE names,
// or else the first of UserFiles that exists. It is empty if there is none.
func UserFile() string {
	if path := strings.TrimSpace(os.Getenv("WARRENER_CONFIG_FILE")); path != "" {
		return path
	}
	for _, path := range UserFiles() {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}

// UserFiles are the places in the user's configuration folder where the command line looks.
func UserFiles() []string {
	folder, err := os.UserConfigDir()
	// Go heeds this variable only on Linux, but people set it on macOS too.
	if xdg := os.Getenv("XDG_CONFIG_HOME"); runtime.GOOS == "darwin" && filepath.IsAbs(xdg) {
		folder, err = xdg, nil
	}
	if err != nil {
		return nil
	}
	return []string{filepath.Join(folder, "warrener", "config.yaml"), filepath.Join(folder, "warrener", "config.yml")}
}

func read(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration file: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration file: %w", err)
	}
	if len(content) > maxFileSize {
		return "", fmt.Errorf("%s: a configuration file may be at most 1 MiB long", path)
	}
	return string(content), nil
}
