package broker

import (
	"fmt"
	"net"
	"strconv"
)

// Describe names the broker for people: its first address, after the label if there is one.
func (d *Dialer) Describe(label string) string {
	uri := d.URI()
	address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	if label == "" {
		return address
	}
	return fmt.Sprintf("%s (%s)", label, address)
}
