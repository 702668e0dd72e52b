package archive

import (
	"regexp"

	"github.com/warrener/warrener/protocol"
)

const rabtapLoss Loss = "rabtap does not keep the types of headers. " + goJSONLoss

// fromRabtap reads a message of rabtap's formats json and json-nopp.
func fromRabtap(fields object) (protocol.Message, Loss, error) {
	if !has(fields, "Body") {
		return protocol.Message{}, "", malformed(`it has "RoutingKey" as rabtap's messages do, but no "Body"`)
	}
	properties := object{}
	for theirs, ours := range propertyNames {
		properties[ours] = fields[theirs]
	}
	dropZeroPriority(properties)
	if fields["Timestamp"] != "0001-01-01T00:00:00Z" { // Go's zero time stands for none
		properties["timestamp"] = fields["Timestamp"]
	}
	m, err := bindDump(object{
		"exchange": fields["Exchange"], "routing_key": fields["RoutingKey"], "properties": properties,
		"headers": fields["Headers"], "body": fields["Body"], "body_encoding": protocol.BodyBase64,
	})
	return m, rabtapLoss, err
}

// rabtapFolder is what --saveto writes: a JSON file for each message and, in the format raw, its body beside it.
var rabtapFolder = folderFormat{
	file: regexp.MustCompile(`^(rabtap-(\d+))\.(?:json|dat)$`), body: ".dat", description: ".json",
	decode: func(body []byte, description object) (protocol.Message, Loss, error) {
		if description == nil {
			return protocol.Message{}, "", malformed("its .json file is missing")
		}
		m, loss, err := fromRabtap(description)
		if body != nil {
			m.Body, m.Size = body, len(body)
		}
		return m, loss, err
	},
}
