package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warrener/warrener/protocol"
)

// Settings give roles to callers, beyond what their RabbitMQ permissions allow.
type Settings struct {
	Grants        string `desc:"Roles by user, as user:role,user:role. The roles are viewer, operator and admin."`
	AnonymousRole string `split_words:"true" desc:"The role of commands without user_id. By default they are refused."`
}

// roles are in order of strength.
var roles = []protocol.Role{protocol.RoleViewer, protocol.RoleOperator, protocol.RoleAdmin}

func includes(role, weaker protocol.Role) bool {
	return role != "" && slices.Index(roles, role) >= slices.Index(roles, weaker)
}

func parseRole(text string) (protocol.Role, bool) {
	role := protocol.Role(strings.ToLower(strings.TrimSpace(text)))
	return role, slices.Contains(roles, role)
}

// grants gives each user's role. That of the empty user is the anonymous role.
func (s Settings) grants() (map[string]protocol.Role, error) {
	grants := map[string]protocol.Role{}
	if role, ok := parseRole(s.AnonymousRole); ok {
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
		role, ok := parseRole(entry[colon+1:])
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
