package access

import (
	"fmt"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// Settings give roles to callers, beyond what their RabbitMQ permissions allow.
type Settings struct {
	Grants        string `desc:"Roles by user, as user:role,user:role. The roles are viewer, operator and admin, and hold for every queue; grants in the configuration file can name queues."`
	AnonymousRole string `split_words:"true" desc:"The role of commands without user_id. By default they are refused."`
}

// grants gives each user's role. That of the empty user is the anonymous role.
func (s Settings) grants() (map[string]protocol.Role, error) {
	grants := map[string]protocol.Role{}
	if role, ok := protocol.ParseRole(s.AnonymousRole); ok {
		grants[""] = role
	} else if role != "" && role != "none" {
		return nil, fmt.Errorf("WARRENER_ANONYMOUS_ROLE is %q; it must be viewer, operator, admin or none", s.AnonymousRole)
	}
	for entry := range strings.FieldsFuncSeq(s.Grants, func(r rune) bool { return r == ',' || r == '\n' }) {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		colon := strings.LastIndexByte(entry, ':') // A user's name may have colons too.
		user := strings.TrimSpace(entry[:max(colon, 0)])
		role, ok := protocol.ParseRole(entry[colon+1:])
		if !ok || user == "" {
			return nil, fmt.Errorf("WARRENER_GRANTS: %q is not like user:role, with the role viewer, operator or admin", entry)
		}
		if earlier, seen := grants[user]; seen && earlier != role {
			return nil, fmt.Errorf("WARRENER_GRANTS: %q is both %s and %s; keep one", user, earlier, role)
		}
		grants[user] = role
	}
	return grants, nil
}
