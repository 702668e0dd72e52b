package body

import (
	"fmt"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Schemas are the protobuf types that bodies may have. They never change, so
// any number of Decoders can share them. A nil *Schemas knows no type.
type Schemas struct{ types *dynamicpb.Types }

// ProtobufSettings is the configuration file's section on protobuf.
type ProtobufSettings struct {
	DescriptorSets []string `json:"descriptor_sets,omitempty" path:"true" help:"Files from protoc --include_imports --descriptor_set_out, or from buf build."`

	schemas *Schemas
}

// Check reads the descriptor sets, as the configuration file is loaded.
func (s *ProtobufSettings) Check() (err error) {
	s.schemas, err = LoadSchemas(s.DescriptorSets)
	return err
}

// Schemas are what Check has read.
func (s *ProtobufSettings) Schemas() *Schemas { return s.schemas }

// LoadSchemas reads descriptor sets, as protoc and buf write them. It returns nil for no paths.
func LoadSchemas(paths []string) (*Schemas, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	const howToMake = "make one with protoc --include_imports --descriptor_set_out=FILE, or buf build -o FILE"
	var all descriptorpb.FileDescriptorSet
	seen := map[string]*descriptorpb.FileDescriptorProto{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var set descriptorpb.FileDescriptorSet
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(content, &set); err != nil || len(set.File) == 0 {
			return nil, fmt.Errorf("%s is not a descriptor set; %s", path, howToMake)
		}
		for _, file := range set.File {
			file.SourceCodeInfo = nil
			// Sets share their imports. Google's own files differ from one version of protoc to the next.
			if earlier := seen[file.GetName()]; earlier == nil {
				seen[file.GetName()], all.File = file, append(all.File, file)
			} else if file.GetPackage() != wellKnownPackage && !proto.Equal(earlier, file) {
				return nil, fmt.Errorf("%s and an earlier descriptor set have different versions of %s", path, file.GetName())
			}
		}
	}
	files, err := protodesc.NewFiles(&all)
	if err != nil {
		return nil, fmt.Errorf("the descriptor sets are not complete: %w; %s", err, howToMake)
	}
	return &Schemas{dynamicpb.NewTypes(files)}, nil
}

// find takes a type's full name or its URL, and returns nil for an unknown one.
func (s *Schemas) find(name string) protoreflect.MessageDescriptor {
	if s == nil {
		return nil
	}
	found, err := s.types.FindMessageByURL(strings.TrimPrefix(strings.TrimSpace(name), "."))
	if err != nil {
		return nil
	}
	return found.Descriptor()
}
