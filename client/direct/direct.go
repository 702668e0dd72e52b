// Package direct gives a client whose commands are carried out in the caller's own process, with no agent.
//
// They pass through the same service as an agent's, under the login in the URL, and take the same
// locks. That login needs the management tag. Jobs end when the client is closed: Close interrupts
// them and waits until they have settled. Unlike the package client, this one links all of Warrener.
//
// The limits on held messages come from the WARRENER_ variables, and the configuration file is the user's.
package direct

import (
	"context"
	"errors"
	"slices"

	"github.com/warrener/warrener/agent"
	"github.com/warrener/warrener/client"
	configfile "github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/protocol"
)

// Dial connects to the broker, for work in this process. ctx covers only the dial.
func Dial(ctx context.Context, config client.Config) (*client.Client, error) {
	viaAgent, err := client.Dial(ctx, config)
	if err != nil {
		return nil, err
	}
	local, err := newTransport(config)
	if err != nil {
		viaAgent.Close()
		return nil, err
	}
	return viaAgent.Through(local), nil
}

// DialUnlessAgent is Dial where no agent was ever set up in the URL's vhost, and client.Dial everywhere else.
// So an agent that is merely down is not worked around in silence, and its journal misses nothing by accident.
func DialUnlessAgent(ctx context.Context, config client.Config) (*client.Client, error) {
	viaAgent, err := client.Dial(ctx, config)
	if err != nil {
		return nil, err
	}
	setUp, err := viaAgent.AgentSetUp(ctx)
	if errors.Is(err, protocol.CodeForbidden) {
		setUp, err = !apiShowsNoAgent(ctx, viaAgent, config), nil
	}
	if setUp {
		return viaAgent, nil
	}
	var local *transport
	if err == nil {
		local, err = newTransport(config)
	}
	if err != nil {
		viaAgent.Close()
		return nil, err
	}
	return viaAgent.Through(local), nil
}

// apiShowsNoAgent is for a login that may not ask about the control exchange over AMQP. If the management
// API does not tell it either, that login could do no direct work, so an agent is its only way.
func apiShowsNoAgent(ctx context.Context, viaAgent *client.Client, config client.Config) bool {
	local, err := newTransport(config)
	if err != nil {
		return false
	}
	defer local.Close()
	control := viaAgent.Names().Control()
	request := protocol.ListingRequest{Scope: protocol.Scope{Vhost: viaAgent.Vhost()}, Name: control, PageSize: protocol.MaxPageSize}
	listed, err := client.Call(ctx, viaAgent.Through(local), protocol.ExchangesList, "", request)
	return err == nil && !slices.ContainsFunc(listed.Exchanges, func(e protocol.Exchange) bool { return e.Name == control })
}

func newTransport(config client.Config) (*transport, error) {
	settings, err := agent.LoadConfig()
	if err != nil {
		return nil, badSetting(err)
	}
	settings.BrokerSettings, settings.ConfigFile = config.BrokerSettings(), configfile.UserFile()
	settings.ManagementURL, settings.ManagementURLFile = config.ManagementURL, config.ManagementURLFile
	service, err := agent.NewDirect(settings, nil)
	if err != nil {
		return nil, badSetting(err)
	}
	return &transport{service}, nil
}

func badSetting(err error) error { return protocol.Errorf(protocol.CodeBadRequest, "%v", err) }
