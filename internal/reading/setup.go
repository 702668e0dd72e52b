package reading

import (
	"github.com/warrener/warrener/internal/config"
	"github.com/warrener/warrener/ops/body"
	"github.com/warrener/warrener/ops/filter"
	"github.com/warrener/warrener/ops/message"
	"github.com/warrener/warrener/ops/origin"
	"github.com/warrener/warrener/protocol"
)

// Setup is what the configuration file says about messages. The zero Setup stands for no file.
type Setup struct {
	schemas *body.Schemas
	teams   []origin.Team
}

// LoadSetup reads the user's configuration file, if there is one.
func LoadSetup() (Setup, error) {
	file, err := config.Load(config.UserFile())
	if err != nil {
		return Setup{}, err
	}
	return Setup{schemas: file.Protobuf.Schemas(), teams: file.Origins}, nil
}

func (s Setup) decoder() *body.Decoder { return body.NewDecoder(s.schemas) }

func (s Setup) finder() *origin.Finder { return &origin.Finder{Teams: s.teams} }

// Fields lists the values of a whole message that a filter can reach.
func (s Setup) Fields(saved protocol.Message) []filter.Field {
	var m message.Message
	m.Restore(&saved, s.finder())
	return filter.Fields(&m, s.decoder())
}
