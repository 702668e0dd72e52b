// Package doctor examines a broker and the way Warrener is set up on it, and removes what Warrener declared there.
// It works under the user's own login and needs no agent.
package doctor

import (
	"context"

	"github.com/warrener/warrener/client"
	"github.com/warrener/warrener/internal/broker"
	"github.com/warrener/warrener/ops/mgmt"
	"github.com/warrener/warrener/protocol"
)

// Site is one broker, as one login reaches it.
type Site struct {
	config     client.Config
	names      protocol.Names
	dialer     *broker.Dialer
	management *mgmt.Client
}

// Open checks the settings. It connects to nothing.
func Open(config client.Config) (*Site, error) {
	s, settings := &Site{config: config}, config.BrokerSettings()
	var err error
	s.names, err = settings.Names()
	if err == nil {
		s.dialer, err = settings.Dialer()
	}
	if err == nil {
		s.management, err = mgmt.New(mgmt.Settings{ManagementURL: config.ManagementURL, ManagementURLFile: config.ManagementURLFile}, s.dialer)
	}
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeBadRequest, "%v", err)
	}
	return s, nil
}

// Close drops the idle connections to the management API.
func (s *Site) Close() { s.management.Close() }

// Vhost is the URL's.
func (s *Site) Vhost() string { return s.dialer.URI().Vhost }

// in lends use a connection to vhost, which ends with ctx.
func (s *Site) in(ctx context.Context, vhost string, use func(*broker.Conn) error) error {
	conn, err := s.dialer.Dial(ctx, vhost, "doctor")
	if err != nil {
		return err
	}
	defer conn.Close()
	defer conn.AbortAfter(ctx, 0)()
	return use(conn)
}

// Broker names the broker for a question.
func (s *Site) Broker() string { return s.dialer.Describe(s.config.Label) }
