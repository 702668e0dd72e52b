package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A spelling is a habit from SQL, Python, JavaScript or jq, and how CEL says the same.
type spelling struct {
	habit *regexp.Regexp
	cel   string
}

func spellings(pairs ...string) func() []spelling {
	return sync.OnceValue(func() (all []spelling) {
		for pair := range slices.Chunk(pairs, 2) {
			all = append(all, spelling{regexp.MustCompile(pair[0]), pair[1]})
		}
		return all
	})
}

func applySpellings(all []spelling, source string) string {
	for _, s := range all {
		source = s.habit.ReplaceAllString(source, s.cel)
	}
	return source
}

const (
	pathPattern   = `[\w.]+(?:\[[^\]]*\][\w.]*)*`
	stringPattern = `(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')`
	dashedName    = `(\w+(?:-[A-Za-z]\w*)+)`
)

// codeSpellings apply outside quotes.
var codeSpellings = spellings(
	`===?|=`, `==`, `([!<>])==`, `$1=`, `<>`, `!=`, `==~`, `=~`,
	`(?i)\band\b|&+`, `&&`, `(?i)\sor\s|\s?\|+\s?`, ` || `,
	`(?i)\bis not\b`, `!=`, `(?i)\bis\b`, `==`, `\bIN\b`, `in`,
	`\b(?:True|TRUE)\b`, `true`, `\b(?:False|FALSE)\b`, `false`, `\b(?:None|nil|NULL)\b`, `null`,
	`\bnow\(\)`, `now`, `\blen\(`, `size(`, `\.length\b(?:\(\))?`, `.size()`,
	`\.includes\(`, `.contains(`, `\.(starts|ends)_?with\(`, `.${1}With(`, `\.match\(`, `.matches(`,
	`\.(?:toLowerCase|toLower|lower)\(`, `.lowerAscii(`, `\.(?:toUpperCase|toUpper|upper)\(`, `.upperAscii(`,
	`(^|[\s(!])\$?\.([A-Za-z_])`, `${1}body.$2`, `\bheader\b`, `headers`, `(^|[^.\w])payload\b`, `${1}body`,
	`\bhas\(((?:headers|body)[\w.]*)\.`+dashedName+`\)`, `("$2" in $1)`,
	`\b((?:headers|body)[\w.]*)\.`+dashedName+`\b([^.]|\.[A-Za-z]|$)`, `$1["$2"]$3`,
	`([-+] ?)(\d+[smhdw])\b`, `${1}duration("$2")`,
)

// phraseSpellings reach into quotes.
var phraseSpellings = spellings(
	`(?i)(`+pathPattern+`) like ["']%([^%"']*)%["']`, `$1.contains("$2")`,
	`(?i)(`+pathPattern+`) like ["']([^%"']*)%["']`, `$1.startsWith("$2")`,
	`(`+pathPattern+`) (contains|startsWith|endsWith|matches) (`+stringPattern+`)`, `$1.$2($3)`,
	`(`+pathPattern+`) ?=~ ?(`+stringPattern+`)`, `$1.matches($2)`,
	`(?i)(`+pathPattern+`|`+stringPattern+`) not in (\[[^\]]*\]|\([^)]*\)|`+pathPattern+`)`, `!($1 in $2)`,
	`\bin \(([^()]*)\)`, `in [$1]`,
	`(?i)(^|[(&|] ?)not (`+pathPattern+`\(|\()`, `$1!$2`,
	`\.matches\((["'][^"']*\\[^\\"'])`, `.matches(r$1`,
	`(\.time|\.timestamp|\bnow)( ?[<>=]=? ?)(["']\d{4}-[^"']*["'])`, `$1${2}timestamp($3)`,
	`timestamp\(["'](\d{4}-\d\d-\d\d)["']\)`, `timestamp("${1}T00:00:00Z")`,
	`timestamp\(["'](\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)["']\)`, `timestamp("${1}T$2:00Z")`,
	`timestamp\(["'](\d{4}-\d\d-\d\d)[ T]([\d:.]{8,})["']\)`, `timestamp("${1}T${2}Z")`,
)

// respell replaces the habits of other languages.
func respell(source string) string {
	source = strings.NewReplacer("“", `"`, "”", `"`, "‘", "'", "’", "'").Replace(source)
	source = mapCode(source, func(code string) string { return applySpellings(codeSpellings(), code) })
	return durationCall().ReplaceAllStringFunc(applySpellings(phraseSpellings(), source), inHours)
}

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	quotedText   = lazyPattern(stringPattern)
	durationCall = lazyPattern(`duration\(["'][^"']*["']\)`)
	durationPart = lazyPattern(`(\d+(?:\.\d+)?) ?([A-Za-z]+) ?`)
	unknownName  = lazyPattern(`(undefined field|undeclared reference to) '(\w+)'`)
	typedField   = lazyPattern(`((?:origin\.|properties\.)\w+|\b(?:size|exchange|routing_key))( ?[=!<>]=? ?)("[\d.]+"|'[\d.]+'|[\d.]+)`)
)

// mapCode changes what is outside quotes.
func mapCode(source string, change func(string) string) string {
	var out strings.Builder
	done := 0
	for _, span := range quotedText().FindAllStringIndex(source, -1) {
		out.WriteString(change(source[done:span[0]]) + source[span[0]:span[1]])
		done = span[1]
	}
	return out.String() + change(source[done:])
}

var durationUnits = map[string]time.Duration{
	"w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"s": time.Second, "sec": time.Second, "second": time.Second,
}

// inHours rewrites duration("14d") or duration("2 weeks") in the units that CEL has.
func inHours(call string) string {
	var total time.Duration
	rest := durationPart().ReplaceAllStringFunc(call, func(part string) string {
		match := durationPart().FindStringSubmatch(part)
		unit := strings.ToLower(match[2])
		if len(unit) > len("ms") {
			unit = strings.TrimSuffix(unit, "s")
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		if durationUnits[unit] == 0 {
			return part
		}
		total += time.Duration(count * float64(durationUnits[unit]))
		return ""
	})
	if len(rest) > len(`duration("")`) || total <= 0 {
		return call
	}
	return fmt.Sprintf("duration(%q)", strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(total.String()))
}
