package jobs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/warrener/warrener/protocol"
)

// digestVersion is how Identity.Parameters is made now. Stores keep those digests, so
// a release that spells a request otherwise needs a new version and must still match the old.
const digestVersion = 2

// incidental are the parameters that change nothing of what a command does, so a retry may differ in
// them: a script that puts the time into its reason must still get the first outcome. The vhost is digested as resolved.
var incidental = []string{"vhost", "wait", "progress", "reason"}

// digest sums up what a command asks for, but for the parameters named in except. They
// are taken as decoded, so their encoding and order do not count, and every byte of them does.
func digest(c Command, except []string) Digest {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q%q%q%q", c.Caller, c.Spec.Name, c.Vhost, c.Target)
	_, _ = io.WriteString(hash, c.Broker)
	parameters := fieldsOf(reflect.ValueOf(c.Request))
	for _, name := range except {
		delete(parameters, name)
	}
	spellMembers(hash, parameters)
	return Digest(hash.Sum(nil))
}

// spell writes a value so that no other value is written alike.
func spell(out io.Writer, value reflect.Value) {
	switch known := value.Interface().(type) {
	case nil:
		fmt.Fprint(out, "null;")
		return
	case []byte:
		fmt.Fprintf(out, "bytes %d:", len(known))
		_, _ = out.Write(known)
		return
	case protocol.Time:
		value = reflect.ValueOf(known.UTC().Format(time.RFC3339Nano))
	case time.Time:
		fmt.Fprintf(out, "time %d.%d;", known.Unix(), known.Nanosecond())
		return
	case protocol.Headers: // JSON and msgpack give different types for one number
		table, _ := known.Table() // the request has been validated
		value = reflect.ValueOf(table)
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		spell(out, value.Elem())
	case reflect.Struct:
		spellMembers(out, fieldsOf(value))
	case reflect.Map:
		members := make(map[string]reflect.Value, value.Len())
		for name, member := range value.Seq2() {
			members[name.String()] = member
		}
		spellMembers(out, members)
	case reflect.Slice:
		fmt.Fprintf(out, "list %d:", value.Len())
		for _, item := range value.Seq2() {
			spell(out, item)
		}
	case reflect.String:
		fmt.Fprintf(out, "text %d:", value.Len())
		_, _ = io.WriteString(out, value.String())
	default:
		fmt.Fprintf(out, "%s %#v;", value.Kind(), value)
	}
}

func spellMembers(out io.Writer, members map[string]reflect.Value) {
	fmt.Fprintf(out, "object %d:", len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		fmt.Fprintf(out, "%q", name)
		spell(out, members[name])
	}
}

// fieldsOf returns a struct's fields by their names on the wire. It leaves out
// empty ones, so that a parameter which a later release adds changes no digest.
func fieldsOf(object reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch kind := value.Kind(); {
		case !field.IsExported(), value.IsZero(), (kind == reflect.Map || kind == reflect.Slice) && value.Len() == 0:
		case field.Anonymous && kind == reflect.Struct:
			maps.Copy(fields, fieldsOf(value))
		default:
			fields[cmp.Or(name, field.Name)] = value
		}
	}
	return fields
}

// firstDigest is the digest that the first release stored. It went by way of JSON, and
// so cannot tell apart bytes that are no UTF-8. It is zero for a request that JSON cannot spell.
func firstDigest(c Command) Digest {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	var parameters map[string]json.RawMessage
	if cmp.Or(enc.Encode(c.Request), json.Unmarshal(text.Bytes(), &parameters)) != nil {
		return Digest{}
	}
	for _, name := range incidental {
		delete(parameters, name)
	}
	text.Reset()
	if enc.Encode(parameters) != nil {
		return Digest{}
	}
	return Sum(c.Spec.Name, c.Vhost, c.Target, strings.TrimSuffix(text.String(), "\n"))
}
