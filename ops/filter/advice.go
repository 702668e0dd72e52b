package filter

import (
	"cmp"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/warrener/warrener/protocol"
)

// A mistake's hint is the caller's own expression, mended. It is offered only
// if it compiles, and is never run: a filter that deletes must be the one that was typed.

const (
	maxMendedBytes = 1000
	maxMendings    = 6
)

// checkWhere is checkCondition with advice.
func checkWhere(source string) (*expression, error) {
	parsed, err := checkCondition(source)
	if err == nil {
		// headers.x-size compiles, as a subtraction from the header x.
		if !strings.Contains(source, "headers.x-") || !strings.Contains(quotedText().ReplaceAllString(source, ""), "headers.x-") {
			return parsed, nil
		}
		err = badFilter("where", "a dash in a header's name reads as a minus")
	}
	if text, isPlain := plainText(source); isPlain {
		return nil, protocol.AsError(err).WithHint("`where` takes a condition, such as %s; to find text anywhere in a message, use `search` with %q", example, text)
	}
	return nil, withAdvice(err, source)
}

// plainText recognises an id or a few words, given where a condition belongs.
func plainText(source string) (text string, isPlain bool) {
	text = protocol.TrimSearch(source)
	if unquoted := strings.Trim(text, `"'`); len(unquoted) == len(text)-2 {
		text = unquoted
	} else if first, _ := cutWhile(text, isNameByte); variables[first].read != nil && !strings.HasPrefix(text, first+" ") {
		return "", false
	}
	return text, text != "" && len(text) <= maxMendedBytes && !strings.ContainsAny(text, `=<>()[]"'&|“`)
}

func isNameByte(c byte) bool { return isWordByte(c) || c == '_' }

// withAdvice gives err, which check found in source, the most useful hint.
func withAdvice(err error, source string) error {
	mistake := protocol.AsError(err)
	if len(source) <= maxMendedBytes {
		if mended := mendAll(protocol.TrimSearch(source)); mended != "" {
			return mistake.WithHint("write: %s", mended)
		}
	}
	switch {
	case strings.Contains(mistake.Message, "undefined field"):
		return mistake.WithHint("origin has %s; properties has %s", names(records[originType]), names(records[propertiesType]))
	case strings.Contains(mistake.Message, "undeclared reference"):
		return mistake.WithHint(`the variables are %s; text needs quotes, as does a name with a dash: headers["x-tenant"] == "acme"`, names(variables))
	case strings.Contains(mistake.Message, "invalid duration"):
		return mistake.WithHint(`a duration has hours, minutes and seconds: a week is duration("168h")`)
	case strings.Contains(mistake.Message, "invalid timestamp"):
		return mistake.WithHint(`write a time as timestamp("2025-03-01T10:00:00Z")`)
	}
	return mistake
}

// mendAll returns another spelling of source that compiles, or "" if it finds none.
func mendAll(source string) string {
	mended := respell(source)
	for range maxMendings {
		_, problem := check("", mended)
		switch {
		case problem != nil:
			mended = mend(mended, problem.Error())
		case mended != source:
			return mended
		default:
			return ""
		}
	}
	return ""
}

// mend answers one complaint of the type check.
func mend(source, complaint string) string {
	unknown := unknownName().FindStringSubmatch(complaint)
	if unknown == nil {
		return typedField().ReplaceAllStringFunc(source, requote)
	}
	name := unknown[2]
	replace := func(pattern, template string) string {
		found := regexp.MustCompile(pattern)
		return mapCode(source, func(code string) string { return found.ReplaceAllString(code, template) })
	}
	if unknown[1] == "undefined field" {
		for _, variable := range recordVariables {
			source = replace(`\b`+variable+`\.`+name+`\b`, variable+"."+cmp.Or(nearest(name, maps.Keys(fieldsOf(variable))), name))
		}
		return source
	}
	if quoted := replace(`([=!]= ?|\.\w+\()(`+name+`[\w.-]*)(\s*(?:$|[&|)]))`, `$1"$2"$3`); quoted != source {
		return quoted
	}
	return replace(`(^|[^.\w])`+name+`\b`, "${1}"+meantVariable(name))
}

// recordVariables are in the order of their claim to a field that several have, such as message_id.
var recordVariables = [...]string{"origin", "properties", "amqp10"}

func fieldsOf(variable string) map[string]field {
	return records[variables[variable].celType.TypeName()]
}

// meantVariable is the variable or field that a name is closest to, or else a member of the body.
func meantVariable(name string) string {
	if variable := nearest(name, maps.Keys(variables)); variable != "" {
		return variable
	}
	for _, variable := range recordVariables {
		if _, isField := fieldsOf(variable)[name]; isField {
			return variable + "." + name
		}
	}
	return "body." + name
}

// nearest returns the name that typed is a slip for, or "" if none is close.
func nearest(typed string, known iter.Seq[string]) string {
	distance := func(name string) int { return levenshtein.ComputeDistance(strings.ToLower(typed), name) }
	best := slices.MinFunc(slices.Sorted(known), func(a, b string) int { return distance(a) - distance(b) })
	if distance(best) > len(typed)/4 {
		return ""
	}
	return best
}

// requote gives the number in a comparison such as origin.deaths == "2" the quotes that its field needs.
func requote(comparison string) string {
	if _, err := checkCondition(comparison); err == nil {
		return comparison
	}
	parts := typedField().FindStringSubmatch(comparison)
	digits := strings.Trim(parts[3], `"'`)
	if digits == parts[3] {
		digits = strconv.Quote(digits)
	}
	return parts[1] + parts[2] + digits
}
