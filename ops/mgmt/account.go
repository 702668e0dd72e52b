package mgmt

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warrener/warrener/protocol"
)

// PermissionsTTL is how long a change to a user may go unnoticed.
const PermissionsTTL = 2 * time.Second

// Account is what RabbitMQ's internal database says of a user. It is shared, so it must not be changed.
type Account struct {
	// Known is false if the database has no such user, or the agent may not read it.
	Known       bool
	Tags        []string
	Permissions []Permission
	Topics      []TopicPermission
}

// Permission is a user's access to one vhost.
type Permission struct {
	Vhost string            `json:"vhost"`
	Read  PermissionPattern `json:"read"`
	Write PermissionPattern `json:"write"`
}

// TopicPermission limits the routing keys that a user may publish to a topic exchange.
type TopicPermission struct {
	Vhost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"` // a pattern, once its variables are filled in
}

// PermissionPattern is a Pattern in which the empty text matches only the empty name.
type PermissionPattern struct{ Pattern }

// NewPermissionPattern compiles source on first use.
func NewPermissionPattern(source string) PermissionPattern {
	if source == "" {
		source = "^$"
	}
	return PermissionPattern{NewPattern(source)}
}

// UnmarshalText lets a PermissionPattern be decoded from JSON.
func (p *PermissionPattern) UnmarshalText(text []byte) error {
	*p = NewPermissionPattern(string(text))
	return nil
}

// Account reads a user's tags and permissions, which are at most PermissionsTTL old.
func (c *Client) Account(ctx context.Context, user string) (*Account, error) {
	return c.accounts.get(ctx, user)
}

// User is a user's name and tags.
type User struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

func (c *Client) loadAccount(ctx context.Context, user string) (*Account, error) {
	if !addressable(user) {
		return &Account{}, nil
	}
	account := &Account{Known: true}
	var group errgroup.Group
	group.Go(func() error {
		record, err := get[User](ctx, c, Path("users", user))
		account.Tags = record.Tags
		return err
	})
	group.Go(func() (err error) {
		account.Permissions, err = get[[]Permission](ctx, c, Path("users", user, "permissions"))
		return err
	})
	group.Go(func() (err error) {
		account.Topics, err = get[[]TopicPermission](ctx, c, Path("users", user, "topic-permissions"))
		return err
	})
	err := group.Wait()
	if errors.Is(err, errNotFound) || errors.Is(err, protocol.CodeForbidden) {
		return &Account{}, nil
	}
	if err != nil {
		return nil, err
	}
	return account, nil
}

// Impersonates reports whether user may publish any user_id. It is false if that is unknown.
func (c *Client) Impersonates(ctx context.Context, user string) bool {
	impersonates, _ := c.impersonators.get(ctx, user)
	return impersonates
}

func (c *Client) loadImpersonates(ctx context.Context, user string) (bool, error) {
	// Any user may read its own tags; only an administrator may read another's.
	record, err := c.Self(ctx)
	if err == nil && record.Name != user {
		account, err := c.Account(ctx, user)
		return err == nil && slices.Contains(account.Tags, "impersonator"), nil
	}
	return slices.Contains(record.Tags, "impersonator"), nil
}
