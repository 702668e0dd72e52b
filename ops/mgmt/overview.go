package mgmt

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"strings"
)

const overviewPath = "/overview" + withoutStatistics + "&columns=rabbitmq_version,lavinmq_version,cluster_name"

// Overview is what the API says of the broker as a whole.
type Overview struct {
	Version        string `json:"rabbitmq_version"`
	LavinMQVersion string `json:"lavinmq_version"`
	ClusterName    string `json:"cluster_name"`
}

// Overview reads the broker's version and name.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	return get[Overview](ctx, c, overviewPath)
}

// Alarmed reports whether the broker says that a node has a disk or memory alarm. No answer counts as no alarm.
func (c *Client) Alarmed(ctx context.Context) bool {
	const maxResponse = 1 << 20
	response, err := c.Do(ctx, http.MethodGet, "/health/checks/alarms", nil, maxResponse)
	return err == nil && response.Status == http.StatusServiceUnavailable && bytes.Contains(response.Body, []byte(`"alarms"`))
}

// Self reads the name and the tags of the API's login.
func (c *Client) Self(ctx context.Context) (User, error) { return get[User](ctx, c, "/whoami") }

func (c *Client) major(ctx context.Context) (int, error) { return c.versions.get(ctx, struct{}{}) }

func (c *Client) loadMajor(ctx context.Context, _ struct{}) (int, error) {
	overview, err := c.Overview(ctx)
	if err != nil {
		return 0, err
	}
	first, _, _ := strings.Cut(overview.Version, ".")
	major, err := strconv.Atoi(first)
	switch {
	case overview.LavinMQVersion != "":
		return 0, unavailable("the broker is LavinMQ %s, which Warrener does not support", overview.LavinMQVersion).
			WithHint("use RabbitMQ 3.10 or later: keeping messages safe rests on how its queues count and return them")
	case err != nil:
		return 0, unavailable("the management API gives %q as RabbitMQ's version, so the broker is not a supported one", overview.Version)
	}
	return major, nil
}
