package agent

import (
	"fmt"
	"strings"

	"github.com/warrener/warrener/agent/lock"
	"github.com/warrener/warrener/internal/broker"
	configfile "github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops"
	"github.com/warrener/warrener/protocol"
)

// openBroker reads a named broker's entry and its files as they are now. It connects to nothing.
func openBroker(file *configfile.Config, name string, config Config, names protocol.Names) (ops.Broker, error) {
	entry, err := file.Broker(name)
	if err != nil {
		return ops.Broker{}, err
	}
	dialer, management, err := entry.Clients(config.ManagementTimeout)
	if err != nil {
		return ops.Broker{}, protocol.Errorf(protocol.CodeBrokerUnavailable, "broker %q cannot be used: %v", strings.TrimSpace(name), err).
			WithHint("mend its entry in the configuration file; `warrener config check` tests it")
	}
	var address strings.Builder
	for _, uri := range dialer.URIs() {
		fmt.Fprintf(&address, "%q %d ", uri.Host, uri.Port)
	}
	pool, locks := broker.NewPool(dialer), lock.New(dialer, management, names, lock.Patience)
	return ops.Broker{
		Vhost: dialer.URI().Vhost, Address: address.String(), Pool: pool, Management: management, Locks: locks, Reword: configfile.InKeys,
		Close: func() {
			locks.Close()
			pool.Close()
			management.Close()
		},
	}, nil
}
